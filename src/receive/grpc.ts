import type { Socket } from 'node:net';
import { Server, ServerCredentials, type ServerUnaryCall, type sendUnaryData } from '@grpc/grpc-js';
import type { TlsOptions } from '../access/tls.js';
import type { Signal } from '../model/telemetry.js';
import { encodeExportResponse, GRPC_PATHS } from '../otlp/replies.js';
import { admit, statusOf } from './grpc-admission.js';
import type { Reception } from './reception.js';

const METRICS_PATH = '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export';

export interface GrpcReceiver {
  serve(socket: Socket): void;
  /** Resolves when the calls in progress have ended. */
  close(): Promise<void>;
}

function credentials(tls: TlsOptions | null): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  return ServerCredentials.createSsl(tls.ca ?? null, [{ cert_chain: tls.cert, private_key: tls.key }], tls.requestCert);
}

/** The OTLP/gRPC services. Messages stay bytes: a deserializer that threw would answer INTERNAL, with no cause. */
export function createGrpcReceiver(reception: Reception, tls: TlsOptions | null): GrpcReceiver {
  const server = new Server({
    'grpc.max_receive_message_length': reception.maxRequestBytes,
    // A call that waits for its share of the budget still holds what its window let in.
    'grpc.max_concurrent_streams': 100,
    'grpc.enable_channelz': 0,
    interceptors: [(_method, call) => admit(call, reception)],
  });
  const asIs = (bytes: Buffer): Buffer => bytes;

  function register(path: string, answer: (body: Buffer) => Promise<Buffer>): void {
    const handler = ({ request }: ServerUnaryCall<Buffer, Buffer>, respond: sendUnaryData<Buffer>): void => {
      answer(request).then(
        (reply) => respond(null, reply),
        (error) => respond(statusOf(reception.refuse(error))),
      );
    };
    server.register(path, handler, asIs, asIs, 'unary');
  }

  for (const [signal, path] of Object.entries(GRPC_PATHS) as [Signal, string][]) {
    register(path, async (body) => encodeExportResponse(signal, 'protobuf', await reception.accept(signal, body)));
  }
  register(METRICS_PATH, async () => {
    reception.discardMetrics();
    return Buffer.alloc(0);
  });

  const injector = server.createConnectionInjector(credentials(tls));
  return {
    serve: (socket) => injector.injectConnection(socket),
    close: () => new Promise((resolve) => server.tryShutdown(() => resolve())),
  };
}
