import { expect, test } from 'vitest';
import { configFile, launchGateway, TOKEN } from '../fixtures/gateway/clients.js';
import { CLI, fixture, launch, referenceServer } from '../fixtures/harness.js';
import { programPath, toolPath } from './programs.js';

const config = { mcpServers: { everything: referenceServer('everything') } };

const TARGETS = {
  stdio: async () => [process.execPath, CLI, 'serve', '-c', configFile(config)],
  async http() {
    const { url } = await launchGateway(config);
    return [`${url}/mcp`, '--transport', 'http', '--header', `Authorization: Bearer ${TOKEN}`];
  },
};

test.each(Object.keys(TARGETS))("the Inspector's command line works over %s", async (transport) => {
  const target = await TARGETS[transport]();
  async function inspect(method, ...args) {
    const command = [toolPath('mcp-inspector-cli'), '--cli', ...target, '--method', method, ...args];
    // The Inspector finds its own version only where the folder above holds a package.json.
    const { code, stdout, stderr } = await launch(programPath('node22'), command, { cwd: fixture('..') }).ended;
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  }
  expect((await inspect('tools/list')).tools.map(({ name }) => name)).toContain('everything__echo');
  const { content } = await inspect('tools/call', '--tool-name', 'everything__echo', '--tool-arg', 'message=hello');
  expect(content).toEqual([{ type: 'text', text: 'Echo: hello' }]);
  const [{ uri }] = (await inspect('resources/list')).resources;
  expect((await inspect('resources/read', '--uri', uri)).contents[0].uri).toBe(uri);
  expect((await inspect('prompts/get', '--prompt-name', 'everything__simple-prompt')).messages).toHaveLength(1);
});
