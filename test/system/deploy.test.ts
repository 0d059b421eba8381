// What can be checked of deploy/ with no container engine. The replica tests run its nginx.conf.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { DRAIN_MS } from '../../dist/src/gateway/traffic.js';
import { send, TOKEN_ENV } from '../fixtures/gateway/clients.js';
import { fixture, launch, launchCli, tempDir } from '../fixtures/harness.js';
import { STORE_KEY, startRedis } from './fleet/redis.js';
import { programPath } from './programs.js';

const pathOf = (name) => fixture(`../../deploy/${name}`);
const read = (name) => readFileSync(pathOf(name), 'utf8');

const unit = read('signalbox@.service');
const compose = parse(read('compose.yaml'));
const manifests = parseAllDocuments(read('kubernetes.yaml')).map((document) => document.toJS());
const { ConfigMap, Deployment, Service, PodDisruptionBudget } = Object.fromEntries(
  manifests.map((manifest) => [manifest.kind, manifest]),
);
const pod = Deployment.spec.template;
const [container] = pod.spec.containers;
const imageArgs = JSON.parse(/^CMD (.*)/m.exec(read('Dockerfile'))[1]);
const after = (args, flag) => args[args.indexOf(flag) + 1];

test.each([
  ['the image', imageArgs, ConfigMap.data['runtime.config.json'], `${Service.metadata.name}:7411`],
  ['the unit', /^ExecStart=.* signalbox (.*)/m.exec(unit)[1].split(' '), read('runtime.config.json'), 'localhost'],
])('the command of %s serves with the shipped config, and answers the probes', async (_name, args, config, host) => {
  const file = join(tempDir(), 'runtime.config.json');
  writeFileSync(file, config);
  const local = { [after(args, '--http')]: '127.0.0.1:0', [after(args, '--config')]: file };
  const env = { ...TOKEN_ENV, SIGNALBOX_STORE_KEY: STORE_KEY, REDIS_URL: (await startRedis()).url };
  const gateway = launchCli(
    args.map((word) => local[word] ?? word),
    { env },
  );
  const [, url] = await gateway.waitFor(/listening on (\S+)/, 'stderr');
  for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
    expect((await send(url + httpGet.path, { method: 'GET', token: '' })).status).toBe(200);
  }
  const { done } = await send(`${url}/mcp`, { headers: { host }, body: { jsonrpc: '2.0', id: 1, method: 'ping' } });
  expect((await done).result).toEqual({});
});

test('the files agree on the port, the config and the labels', () => {
  const port = Number(after(imageArgs, '--http').split(':')[1]);
  const config = after(imageArgs, '--config');
  const gateways = Object.keys(compose.services).filter((name) => name.startsWith('gateway'));
  expect(compose.configs.replicas.content).toBe(
    gateways.map((name) => `server ${name}:${port} max_fails=0;\n`).join(''),
  );
  expect(compose.services[gateways[0]].volumes[0].split(':')[1]).toBe(config);
  expect(container.ports).toEqual([{ name: Service.spec.ports[0].targetPort, containerPort: port }]);
  expect(join(container.volumeMounts[0].mountPath, ...Object.keys(ConfigMap.data))).toBe(config);
  const selectors = [Deployment, PodDisruptionBudget].map(({ spec }) => spec.selector.matchLabels);
  expect([...selectors, Service.spec.selector]).toEqual(Array(3).fill(pod.metadata.labels));
});

test('every supervisor waits for longer than the drain', () => {
  const seconds = [
    pod.spec.terminationGracePeriodSeconds,
    Number.parseInt(compose.services['gateway-1'].stop_grace_period, 10),
    Number(/^TimeoutStopSec=(\d+)/m.exec(unit)[1]),
  ];
  expect(Math.min(...seconds) * 1000).toBeGreaterThan(DRAIN_MS);
});

test('systemd finds no fault in the unit', async () => {
  const args = ['verify', '--man=no', '--recursive-errors=no', pathOf('signalbox@.service')];
  expect(await launch(programPath('systemd-analyze'), args).ended).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
