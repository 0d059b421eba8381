import { expect, test } from 'vitest';
import { desks, ERAS, mountOnce, said, wireClient } from '../fixtures/gateway/clients.js';
import { until } from '../fixtures/harness.js';

test('fifty clients with the same ids and tokens each get their own, while a server is killed and returns', async () => {
  const { url, runtime } = await mountOnce({ mcpServers: desks() });
  const crowd = await Promise.all(
    Array.from({ length: 50 }, async (_, index) => {
      const era = ERAS[index % 2];
      const client = await wireClient(era, `${url}/mcp`);
      return { era, client, server: ERAS[(index >> 1) % 2], cancels: index % 5 === 0, stream: await client.listen() };
    }),
  );
  const operator = await wireClient('modern', `${url}/mcp`);

  const holdAll = (phase) =>
    Promise.all(
      crowd.map(async (member, index) => {
        const tag = `${phase} ${index}`;
        return { ...member, tag, ...(await member.client.hold(member.server, tag)) };
      }),
    );

  async function cancelSomeAndReleaseTheRest(calls) {
    for (const { era, client, cancels, hangUp } of calls) {
      if (cancels && era === 'legacy') await client.request('notifications/cancelled', { requestId: 1 });
      else if (cancels) hangUp();
    }
    for (const server of new Set(calls.map((call) => call.server))) {
      const phase = calls[0].tag.split(' ')[0];
      const expected = calls.filter((call) => call.cancels && call.server === server).map(({ tag }) => tag);
      const cancelled = async () => JSON.parse(said(await operator.call(`${server}__cancelled`)));
      await expect
        .poll(async () => (await cancelled()).filter((tag) => tag.startsWith(phase)).sort())
        .toEqual(expected.sort());
      await operator.call(`${server}__release`);
    }
    for (const { tag, cancels, messages, done } of calls) {
      await done;
      const progress = { method: 'notifications/progress', params: { progressToken: 1, message: tag } };
      const result = { id: 1, result: { content: [{ text: tag }] } };
      expect(messages).toMatchObject(cancels ? [progress] : [progress, result]);
    }
  }

  const before = await holdAll('before');
  const { pid } = runtime.snapshot().servers.legacy;
  process.kill(pid, 'SIGKILL');
  for (const { done } of before.filter(({ server }) => server === 'legacy')) {
    const { result } = await done;
    expect(result.isError).toBe(true);
    expect(said(result)).toContain('may have run');
  }
  await cancelSomeAndReleaseTheRest(before.filter(({ server }) => server === 'modern'));

  await until(runtime, ({ servers: { legacy } }) => legacy.state === 'ready' && legacy.pid !== pid);
  expect(said(await operator.call('legacy__echo', { message: 'back' }))).toMatch(/^back\nWarning: .*lost/);
  await cancelSomeAndReleaseTheRest(await holdAll('after'));
  expect(crowd.filter(({ stream }) => stream.response.closed)).toEqual([]);
});
