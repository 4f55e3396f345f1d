import type { Socket } from 'node:net';
import {
  Metadata,
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  type ServerInterceptingCallInterface,
  type ServerUnaryCall,
  type StatusObject,
  type sendUnaryData,
  status,
} from '@grpc/grpc-js';
import type { TlsOptions } from '../access/tls.js';
import { Refusal } from '../model/refusal.js';
import type { Signal } from '../model/telemetry.js';
import {
  encodeExportResponse,
  encodeRetryInfo,
  encodeStatus,
  GRPC_PATHS,
  RETRY_INFO_TRAILER,
  STATUS_TRAILER,
} from '../otlp/replies.js';
import { SENDER_HEADER } from '../otlp/sender-id.js';
import type { Lease } from './budget.js';
import type { Failure } from './failure.js';
import type { Reception } from './reception.js';

const METRICS_PATH = '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export';

export interface GrpcReceiver {
  serve(socket: Socket): void;
  /** Resolves when the calls in progress have ended. */
  close(): Promise<void>;
}

function statusOf(failure: Failure): StatusObject {
  const metadata = new Metadata();
  if (failure.retryAfterMs !== undefined) {
    metadata.set(STATUS_TRAILER, encodeStatus('protobuf', failure));
    metadata.set(RETRY_INFO_TRAILER, encodeRetryInfo(failure.retryAfterMs));
  }
  return { code: failure.code, details: failure.message, metadata };
}

/** grpc-js answers an oversized or undecompressable message itself, past any interceptor. This makes those ours. */
function adoptLibraryRefusals(call: ServerInterceptingCallInterface, reception: Reception): void {
  const sendStatus = call.sendStatus.bind(call);
  let answered = false;
  call.sendStatus = (answer): void => {
    if (answered) return;
    answered = true;
    let refusal: Refusal | undefined;
    if (answer.code === status.RESOURCE_EXHAUSTED) refusal = reception.tooLarge();
    else if (answer.code === status.INTERNAL) refusal = new Refusal('malformed', answer.details);
    else if (answer.code === status.UNIMPLEMENTED) reception.refuse(new Refusal('unsupported', answer.details));
    sendStatus(refusal ? statusOf(reception.refuse(refusal)) : answer);
  };
}

/** Checks the token and waits for capacity before any of the message is read. */
function admit(call: ServerInterceptingCallInterface, reception: Reception): ServerInterceptingCall {
  let lease: Lease | undefined;
  let ended = false;
  const refuse = (error: unknown): void => call.sendStatus(statusOf(reception.refuse(error)));
  adoptLibraryRefusals(call, reception);
  return new ServerInterceptingCall(call, {
    start: (begin) =>
      begin({
        onReceiveMetadata: async (metadata, next) => {
          try {
            reception.checkSender(metadata.get('authorization')[0]?.toString(), metadata.get(SENDER_HEADER)[0]);
            lease = await reception.budget.lease();
            if (ended) lease.release();
            else next(metadata);
          } catch (error) {
            refuse(error);
          }
        },
        onReceiveMessage: (message: Buffer, next) => {
          try {
            lease?.resize(message.length);
            next(message);
          } catch (error) {
            refuse(error);
          }
        },
        // Called at the end of every call, cancelled or not.
        onCancel: () => {
          ended = true;
          lease?.release();
        },
      }),
  });
}

function credentials(tls: TlsOptions | null): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  return ServerCredentials.createSsl(tls.ca ?? null, [{ cert_chain: tls.cert, private_key: tls.key }], tls.requestCert);
}

/** The OTLP/gRPC services. Messages stay bytes: a deserializer that threw would answer INTERNAL, with no cause. */
export function createGrpcReceiver(reception: Reception, tls: TlsOptions | null): GrpcReceiver {
  const server = new Server({
    'grpc.max_receive_message_length': reception.maxRequestBytes,
    'grpc.enable_channelz': 0,
    // A sender that vanishes in mid-call would otherwise hold its share of the budget for hours.
    'grpc.keepalive_time_ms': 30_000,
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
