import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { runCli, startServer } from '../../support/server.js';

/** An address that was ours a moment ago, and on which nothing listens now. */
async function closedAddress() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return `127.0.0.1:${port}`;
}

test('while the database is down the API says so, and doctor still answers', async () => {
  const [database, destination] = [await closedAddress(), await closedAddress()];
  const server = await startServer({
    args: ['--database-url', `postgres://${database}/runspan`, '--forward', `http://${destination}`],
  });
  onTestFinished(() => server.stop());
  for (const path of ['runs', 'processed?pipeline=shop&checksum=A']) {
    const response = await fetch(`${server.webUrl}/api/v1/${path}`);
    expect([response.status, (await response.json()).message]).toEqual([
      503,
      expect.stringContaining('database is not'),
    ]);
  }
  expect((await fetch(`${server.webUrl}/healthz`)).status).toBe(200);
  expect((await server.cli(['doctor'])).stdout).toMatch(
    /Destinations\n.*ECONNREFUSED.*\n\nNext\nThe database is not available/,
  );
});

test('a command that cannot reach the server says what to do', async () => {
  expect(await runCli(['history', '--url', await closedAddress()])).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^runspan: cannot reach runspan at http:\/\/127.0.0.1:\d+ .*runspan serve.*\n$/),
  });
});
