import protobuf, { type Long } from 'protobufjs/light.js';
import type { Signal } from '../model/telemetry.js';

export type Encoding = 'protobuf' | 'json';

export const CONTENT_TYPES: Record<Encoding, string> = { protobuf: 'application/x-protobuf', json: 'application/json' };
export const HTTP_PATHS: Record<Signal, string> = { traces: '/v1/traces', logs: '/v1/logs' };
export const GRPC_PATHS: Record<Signal, string> = {
  traces: '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
  logs: '/opentelemetry.proto.collector.logs.v1.LogsService/Export',
};

/** The gRPC trailer that holds a google.rpc.Status. */
export const STATUS_TRAILER = 'grpc-status-details-bin';
/** The trailer in which Python's exporter looks for a bare RetryInfo. */
export const RETRY_INFO_TRAILER = 'google.rpc.retryinfo-bin';

const RETRY_INFO_URL = 'type.googleapis.com/google.rpc.RetryInfo';

const { root } = protobuf.Root.fromJSON({
  nested: {
    Response: { fields: { partialSuccess: { id: 1, type: 'PartialSuccess' } } },
    PartialSuccess: { fields: { rejected: { id: 1, type: 'int64' }, errorMessage: { id: 2, type: 'string' } } },
    Status: {
      fields: {
        code: { id: 1, type: 'int32' },
        message: { id: 2, type: 'string' },
        details: { id: 3, type: 'Detail', rule: 'repeated' },
      },
    },
    Detail: { fields: { typeUrl: { id: 1, type: 'string' }, value: { id: 2, type: 'bytes' } } },
    RetryInfo: { fields: { retryDelay: { id: 1, type: 'Duration' } } },
    Duration: { fields: { seconds: { id: 1, type: 'int64' }, nanos: { id: 2, type: 'int32' } } },
  },
});

/** A google.rpc.Status: why a request failed. `code` is a gRPC status code, also over HTTP. */
export interface RpcStatus {
  code: number;
  message: string;
  retryAfterMs?: number | undefined;
}

function encode(type: string, message: object): Buffer {
  return Buffer.from(root.lookupType(type).encode(message).finish());
}

const FULL_SUCCESS: Record<Encoding, Buffer> = { protobuf: Buffer.alloc(0), json: Buffer.from('{}') };

/** The reply to an accepted request: a partial success if there is anything to say. */
export function encodeExportResponse(
  signal: Signal,
  encoding: Encoding,
  { rejected, message: errorMessage }: { rejected: number; message: string },
): Buffer {
  if (rejected === 0 && !errorMessage) return FULL_SUCCESS[encoding];
  if (encoding === 'protobuf') return encode('Response', { partialSuccess: { rejected, errorMessage } });
  const countName = signal === 'traces' ? 'rejectedSpans' : 'rejectedLogRecords';
  return Buffer.from(JSON.stringify({ partialSuccess: { [countName]: String(rejected), errorMessage } }));
}

export function encodeStatus(encoding: Encoding, { code, message, retryAfterMs }: RpcStatus): Buffer {
  if (encoding === 'json') return Buffer.from(JSON.stringify({ code, message }));
  const details = retryAfterMs === undefined ? [] : [{ typeUrl: RETRY_INFO_URL, value: encodeRetryInfo(retryAfterMs) }];
  return encode('Status', { code, message: message.toWellFormed(), details });
}

export function encodeRetryInfo(delayMs: number): Buffer {
  return encode('RetryInfo', { retryDelay: { seconds: Math.floor(delayMs / 1000), nanos: (delayMs % 1000) * 1e6 } });
}

/** Undefined when the bytes are something else, such as a proxy's error page. */
export function decodeStatus(bytes: Uint8Array): RpcStatus | undefined {
  try {
    const { code, message, details } = root.lookupType('Status').decode(bytes) as unknown as RpcStatus & {
      details: { typeUrl: string; value: Uint8Array }[];
    };
    const retryInfo = details.find((detail) => detail.typeUrl === RETRY_INFO_URL);
    return { code, message, retryAfterMs: retryInfo && decodeRetryInfo(retryInfo.value) };
  } catch {
    return undefined;
  }
}

function decodeRetryInfo(bytes: Uint8Array): number {
  const { retryDelay } = root.lookupType('RetryInfo').decode(bytes) as unknown as {
    retryDelay: { seconds: Long; nanos: number } | null;
  };
  return retryDelay ? Number(retryDelay.seconds) * 1000 + retryDelay.nanos / 1e6 : 0;
}
