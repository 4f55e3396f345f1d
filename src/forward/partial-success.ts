import {
  JsonLogsSerializer,
  JsonTraceSerializer,
  ProtobufLogsSerializer,
  ProtobufTraceSerializer,
} from '@opentelemetry/otlp-transformer';
import type { Signal } from '../model/telemetry.js';
import type { Encoding } from '../otlp/replies.js';
import type { Acceptance } from './transport.js';

interface ResponseReader {
  deserializeResponse(bytes: Uint8Array): {
    partialSuccess?: { rejectedSpans?: number; rejectedLogRecords?: number; errorMessage?: string };
  };
}

const READERS: Record<Signal, Record<Encoding, ResponseReader>> = {
  traces: { protobuf: ProtobufTraceSerializer, json: JsonTraceSerializer },
  logs: { protobuf: ProtobufLogsSerializer, json: JsonLogsSerializer },
};

/** Reads the body of a successful reply. */
export function readAcceptance(signal: Signal, encoding: Encoding, body: Uint8Array): Acceptance {
  try {
    const { partialSuccess: partial } = READERS[signal][encoding].deserializeResponse(body);
    const rejected = Number(partial?.rejectedSpans ?? partial?.rejectedLogRecords ?? 0);
    return { outcome: 'accepted', rejected: Math.max(rejected || 0, 0), message: String(partial?.errorMessage ?? '') };
  } catch {
    // The status said that the data arrived, so sending it again would only repeat it.
    return { outcome: 'accepted', rejected: 0, message: '' };
  }
}
