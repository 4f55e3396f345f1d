import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import type { AddressInfo, Server, Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { ENVELOPE } from '../../src/otlp/schema.js';
import { forEachField, WireReader } from '../../src/otlp/wire.js';
import { GRPC_PREFIX_BYTES, type Protocol } from './client.js';

/** An OTLP backend that only counts spans. The tests' sink keeps them, which would not fit in memory. */
export interface Sink {
  protocol: Protocol;
  port: number;
  spans(): number;
  /** Runs `work` with connections refused. */
  whileDown<Result>(work: () => Promise<Result>): Promise<Result>;
  stop(): Promise<void>;
}

const LARGE_WINDOW = 32 * 1024 ** 2;

export async function startSink(protocol: Protocol): Promise<Sink> {
  let spans = 0;

  function take(body: Readable, path: string | undefined, prefixBytes: number, reply: () => void): void {
    const chunks: Buffer[] = [];
    body.on('data', (chunk) => chunks.push(chunk));
    // A sender that is stopped in mid-request has not delivered it.
    body.on('error', () => {});
    body.on('end', () => {
      if (path?.includes('trace')) spans += countSpans(Buffer.concat(chunks).subarray(prefixBytes));
      reply();
    });
  }

  const server: Server =
    protocol === 'http'
      ? createServer((request, reply) => {
          take(request, request.url, 0, () => reply.writeHead(200, { 'content-type': 'application/x-protobuf' }).end());
        })
      : createHttp2Server({ maxSessionMemory: 1024, settings: { initialWindowSize: LARGE_WINDOW } })
          .on('session', (session) => session.setLocalWindowSize(LARGE_WINDOW))
          .on('stream', (stream, headers) => {
            take(stream, headers[':path'], GRPC_PREFIX_BYTES, () => {
              if (stream.closed) return;
              stream.respond({ 'content-type': 'application/grpc' }, { waitForTrailers: true });
              stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
              stream.end(Buffer.alloc(GRPC_PREFIX_BYTES));
            });
          });
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  const listen = (port: number): Promise<unknown> => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen(0);
  const { port } = server.address() as AddressInfo;

  async function stop(): Promise<void> {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  return {
    protocol,
    port,
    stop,
    spans: () => spans,
    whileDown: (work) =>
      stop()
        .then(work)
        .finally(() => listen(port)),
  };
}

function countSpans(body: Uint8Array): number {
  const reader = new WireReader(body);
  let count = 0;
  forEachField(reader, reader.len, ENVELOPE.resources, (resourceEnd) => {
    forEachField(reader, resourceEnd, ENVELOPE.scopes, (scopeEnd) => {
      forEachField(reader, scopeEnd, ENVELOPE.items, () => count++);
    });
  });
  return count;
}
