import type { Signal } from '../../src/model/telemetry.js';
import { requestTypes } from './otlp-schema.js';

// biome-ignore lint/suspicious/noExplicitAny: tests reach freely into parsed JSON
export type OtlpJson = Record<string, any>;

const ID_FIELDS = new Set(['traceId', 'spanId', 'parentSpanId']);

/** A protobuf request as an OTLP JSON object, by protobufjs's full decode. `jsonToProtobuf` is the way back. */
export function protobufToJson(signal: Signal, body: Uint8Array): OtlpJson {
  const type = requestTypes[signal];
  return withHexIds(type.toObject(type.decode(body), { longs: String, bytes: String, json: true }));
}

function withHexIds(node: OtlpJson): OtlpJson {
  for (const [key, value] of Object.entries(node)) {
    if (ID_FIELDS.has(key)) node[key] = Buffer.from(value, 'base64').toString('hex');
    else if (typeof value === 'object') withHexIds(value);
  }
  return node;
}

/** The spans or log records of a request, as OTLP JSON. */
export function itemsOf(signal: Signal, body: Uint8Array): OtlpJson[] {
  const request = protobufToJson(signal, body);
  return (request.resourceSpans ?? request.resourceLogs ?? [])
    .flatMap((resource: OtlpJson) => resource.scopeSpans ?? resource.scopeLogs ?? [])
    .flatMap((scope: OtlpJson) => scope.spans ?? scope.logRecords ?? []);
}
