import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { openDestination, openSink, spansOf } from './destinations.js';

async function destinationThat(answer: (response: ServerResponse, size: number) => void) {
  const server = createServer((request, response) =>
    request.resume().on('end', () => answer(response, Number(request.headers['content-length']))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return openDestination({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }).destination;
}

test('the signal goes between the path and the query, and gzip is declared', async () => {
  const { sink, url } = await openSink('http');
  const settings = { url: `${url}/otlp/v1/traces?tenant=a`, signals: ['logs'], compression: 'gzip' };
  await openDestination(settings).destination.probe();
  expect(sink.requests).toMatchObject([{ path: '/otlp/v1/logs?tenant=a', headers: { 'content-encoding': 'gzip' } }]);
});

test('a web page is no acknowledgement', async () => {
  const destination = await destinationThat((response) => response.setHeader('content-type', 'text/html').end('<p>'));
  await expect(destination.deliver([spansOf({ a: 1 })])).rejects.toThrow('is this its OTLP port?');
});

test('a partial success may come as JSON', async () => {
  const reply = '{"partialSuccess":{"rejectedSpans":"3"}}';
  const destination = await destinationThat((response) =>
    response.setHeader('content-type', 'application/json').end(reply),
  );
  await destination.deliver([spansOf({ a: 1 })]);
  expect(destination.counts.rejected).toBe(3);
});

test("the Collector's plain 400 for size leads to smaller requests", async () => {
  const accepted: number[] = [];
  const destination = await destinationThat((response, size) => {
    if (size > 1500) response.writeHead(400).end('http: request body too large');
    else response.end(() => accepted.push(size));
  });
  await destination.deliver([spansOf({ a: 1000, b: 1000 })]);
  await expect.poll(() => accepted).toHaveLength(2);
});

test('a reply without end is not read to its end', async () => {
  const destination = await destinationThat((response) => response.writeHead(503).write(Buffer.alloc(5 << 20, 'x')));
  await expect(destination.probe()).rejects.toThrow(/^HTTP 503 Service Unavailable: x{400,500}$/);
});

test('a connection that breaks in mid-reply is a failure', async () => {
  const destination = await destinationThat((response) => response.write('x', () => response.destroy()));
  await expect(destination.probe()).rejects.toThrow(/aborted|ECONNRESET|hang up/);
});
