import { status } from '@grpc/grpc-js';
import getPort from 'get-port';
import { expect, onTestFinished, test } from 'vitest';
import { MIB, openSink, spansOf } from '../forward/destinations.js';
import { encodeLogs } from '../support/encode.js';
import { type ServerOptions, startServer } from '../support/server.js';
import { log } from '../support/telemetry.js';

async function serve(options: ServerOptions) {
  const server = await startServer(options);
  onTestFinished(() => server.stop());
  return server;
}

test('each destination gets its signals at its own pace, and one that refused the credentials catches up', async () => {
  const [healthy, locked] = await Promise.all([openSink('grpc'), openSink('http')]);
  locked.sink.respond = ({ headers }) => ({
    http: 401,
    grpc: status.UNAUTHENTICATED,
    message: `${headers['api-key']}?`,
  });
  const forward = [
    healthy.url,
    { url: locked.url, signals: ['traces', 'logs'], headers: { 'api-key': 'open-sesame' } },
  ];
  const server = await serve({ config: { forward } });

  await server.post('traces', spansOf({ a: 1, b: 1 }).body);
  await server.post('logs', encodeLogs([log({ body: 'hello' })]));
  await expect.poll(healthy.names).toEqual(['a', 'b']);
  await expect.poll(server.output).toContain('HTTP 401 Unauthorized: ***?');

  locked.sink.respond = () => undefined;
  await expect.poll(() => [locked.names(), locked.sink.logs().length]).toEqual([['a', 'b'], 1]);
  expect(healthy.sink.logs()).toEqual([]);
  expect(server.output()).not.toContain('open-sesame');
});

test('a 9 MB request gets through a backend that throttles every other call, each span once', async () => {
  const { sink, url, names } = await openSink('grpc');
  let calls = 0;
  sink.respond = () => (calls++ % 2 ? { http: 429, grpc: status.RESOURCE_EXHAUSTED, retryAfterMs: 10 } : undefined);
  const server = await serve({ args: ['--forward', url] });
  await server.post('traces', spansOf({ a: 3 * MIB, b: 3 * MIB, c: 3 * MIB }).body);
  await expect.poll(names).toEqual(['a', 'b', 'c']);
});

test('runspan does not start with itself as a destination', async () => {
  const port = await getPort();
  const args = ['--http-port', String(port), '--forward', `http://localhost:${port}`];
  await expect(serve({ args })).rejects.toThrow("is runspan's own receiver");
});
