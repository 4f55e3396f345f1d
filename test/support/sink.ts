import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gunzipSync } from 'node:zlib';
import grpc from '@grpc/grpc-js';
import type { Signal } from '../../src/model/telemetry.js';
import { encodeExportResponse, encodeStatus, GRPC_PATHS, STATUS_TRAILER } from '../../src/otlp/replies.js';
import { itemsOf, type OtlpJson } from './otlp-json.js';

export interface SinkRequest {
  signal: Signal;
  protocol: 'grpc' | 'http';
  path: string;
  headers: Record<string, unknown>;
  /** Protobuf, after decompression. */
  body: Buffer;
}

export type SinkReply =
  /** A refusal, with its status for each protocol. */
  | { http: number; grpc: grpc.status; message?: string; retryAfterMs?: number }
  /** A partial success. */
  | { rejected: number; message: string }
  | undefined;

export const UNAVAILABLE = { http: 503, grpc: grpc.status.UNAVAILABLE };

export interface Sink {
  /** `grpc://127.0.0.1:port` and `http://127.0.0.1:port`; with TLS, `grpcs://localhost…` and `https://localhost…`. */
  grpcUrl: string;
  httpUrl: string;
  /** The requests that were accepted, in order. */
  requests: SinkRequest[];
  /** Replace this to refuse, throttle or stall (by a promise that is slow to resolve). Undefined accepts. */
  respond: (request: SinkRequest) => SinkReply | Promise<SinkReply>;
  /** Everything accepted so far, as OTLP JSON, repeats included. */
  spans(): OtlpJson[];
  logs(): OtlpJson[];
  stop(): Promise<void>;
}

export interface SinkOptions {
  /** After decompression. The default is gRPC's usual 4 MiB. */
  maxBytes?: number;
  /** With `ca`, clients must show a certificate. */
  tls?: { cert: Buffer; key: Buffer; ca?: Buffer };
}

/** A mock OTLP backend on free loopback ports, for protobuf over gRPC and HTTP. */
export async function startSink({ maxBytes = 4 * 1024 * 1024, tls }: SinkOptions = {}): Promise<Sink> {
  async function answer(request: SinkRequest): Promise<SinkReply> {
    if (request.body.length > maxBytes) return { http: 413, grpc: grpc.status.RESOURCE_EXHAUSTED };
    const reply = await sink.respond(request);
    if (!reply || 'rejected' in reply) sink.requests.push(request);
    return reply;
  }

  const httpServer = tls ? https.createServer({ ...tls, requestCert: Boolean(tls.ca) }) : http.createServer();
  httpServer.on('request', (request, response) => serveHttp(request, response, answer).catch(() => response.destroy()));
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');

  const grpcServer = new grpc.Server({ 'grpc.max_receive_message_length': maxBytes });
  for (const signal of ['traces', 'logs'] as const) serveGrpc(grpcServer, signal, answer);
  const credentials = tls
    ? grpc.ServerCredentials.createSsl(
        tls.ca ?? null,
        [{ cert_chain: tls.cert, private_key: tls.key }],
        Boolean(tls.ca),
      )
    : grpc.ServerCredentials.createInsecure();
  const grpcPort = await promisify(grpcServer.bindAsync.bind(grpcServer))('127.0.0.1:0', credentials);

  const items = (signal: Signal) =>
    sink.requests.filter((request) => request.signal === signal).flatMap(({ body }) => itemsOf(signal, body));
  const address = tls ? 's://localhost' : '://127.0.0.1';
  const sink: Sink = {
    grpcUrl: `grpc${address}:${grpcPort}`,
    httpUrl: `http${address}:${(httpServer.address() as AddressInfo).port}`,
    requests: [],
    respond: () => undefined,
    spans: () => items('traces'),
    logs: () => items('logs'),
    async stop() {
      grpcServer.forceShutdown();
      httpServer.closeAllConnections();
      await new Promise((resolve) => httpServer.close(resolve));
    },
  };
  return sink;
}

type Answer = (request: SinkRequest) => Promise<SinkReply>;
const ALL_ACCEPTED = { rejected: 0, message: '' };

async function serveHttp(request: http.IncomingMessage, response: http.ServerResponse, answer: Answer) {
  const { headers, url: path = '' } = request;
  const raw = await buffer(request);
  const body = headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw;
  const signal = path.includes('/v1/logs') ? 'logs' : 'traces';
  const reply = (await answer({ signal, protocol: 'http', path, headers, body })) ?? ALL_ACCEPTED;
  response.setHeader('content-type', 'application/x-protobuf');
  if ('rejected' in reply) return response.end(encodeExportResponse(signal, 'protobuf', reply));
  if (reply.retryAfterMs !== undefined) response.setHeader('retry-after', Math.ceil(reply.retryAfterMs / 1000));
  response.writeHead(reply.http).end(encodeStatus('protobuf', { code: reply.grpc, message: reply.message ?? '' }));
}

function serveGrpc(server: grpc.Server, signal: Signal, answer: Answer) {
  const path = GRPC_PATHS[signal];
  const handle: grpc.handleUnaryCall<Buffer, Buffer> = async ({ request: body, metadata }, callback) => {
    const reply = (await answer({ signal, protocol: 'grpc', path, headers: metadata.getMap(), body })) ?? ALL_ACCEPTED;
    if ('rejected' in reply) return callback(null, encodeExportResponse(signal, 'protobuf', reply));
    const { grpc: code, message = '', retryAfterMs } = reply;
    const trailers = new grpc.Metadata();
    trailers.set(STATUS_TRAILER, encodeStatus('protobuf', { code, message, retryAfterMs }));
    callback({ code, details: message, metadata: trailers });
  };
  const asIs = (bytes: Buffer) => bytes;
  server.register(path, handle, asIs, asIs, 'unary');
}
