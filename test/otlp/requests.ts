import protobuf from 'protobufjs';
import type { Signal } from '../../src/model/telemetry.js';
import { decodeLogs } from '../../src/otlp/decode-logs.js';
import { createSpanDecoder } from '../../src/otlp/decode-spans.js';
import { jsonToProtobuf } from '../../src/otlp/json.js';
import { screenRequest } from '../../src/otlp/screen.js';

export const TRACE_ID = '5b8efff798038103d269b633813fc60c';
export const SPAN_ID = 'eee19b7ec3c1b174';
export const SCOPE = 'marked';

export function spanId(number: number) {
  return number.toString(16).padStart(16, '0');
}

/** OTLP JSON with these spans, each given valid ids unless it has its own. */
export function traceJson(spans: object[], resource: object = {}, scope = SCOPE) {
  const filled = spans.map((span, index) => ({ traceId: TRACE_ID, spanId: spanId(index + 1), ...span }));
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: scope }, spans: filled }] }] };
}

export function logsJson(logRecords: object[], resource: object = {}) {
  return { resourceLogs: [{ resource, scopeLogs: [{ logRecords }] }] };
}

export function attributes(values: Record<string, object>) {
  return { attributes: Object.entries(values).map(([key, value]) => ({ key, value })) };
}

export function fromJson(signal: Signal, json: object | string) {
  return jsonToProtobuf(signal, Buffer.from(typeof json === 'string' ? json : JSON.stringify(json)));
}

export function traceRequest(...parts: Parameters<typeof traceJson>) {
  return fromJson('traces', traceJson(...parts));
}

const decodeMarked = createSpanDecoder([{ scopes: [SCOPE] }]);

export function spansIn(body: Uint8Array) {
  return decodeMarked(screenRequest('traces', body).body).flatMap(({ items }) => items);
}

export function logsIn(body: Uint8Array) {
  return decodeLogs(screenRequest('logs', body).body).flatMap(({ items }) => items);
}

/** A delimited field, for bytes that no encoder would write. */
export function field(number: number, ...content: (Uint8Array | string)[]) {
  const bytes = Buffer.concat(content.map((part) => Buffer.from(part)));
  return protobuf.Writer.create()
    .uint32((number << 3) | 2)
    .bytes(bytes)
    .finish();
}

export const ID_FIELDS = Buffer.concat([field(1, Buffer.from(TRACE_ID, 'hex')), field(2, Buffer.from(SPAN_ID, 'hex'))]);

export function nested(depth: number, kind: 'array' | 'map' = 'map'): object {
  let value: object = { intValue: 1 };
  for (let level = 0; level < depth; level++) {
    value = kind === 'map' ? { kvlistValue: { values: [{ key: 'k', value }] } } : { arrayValue: { values: [value] } };
  }
  return value;
}
