import type { Attributes, AttributeValue, LogRecord, Micros, Origin, Span } from '../../src/model/telemetry.js';
import { requestTypes } from './otlp-schema.js';

/** A protobuf trace request. Neighbours with the same `origin` object share a resource and scope. */
export function encodeSpans(spans: readonly Span[]): Uint8Array {
  const resourceSpans = byOrigin(spans).map(({ resource, scope, items }) => ({
    resource,
    scopeSpans: [{ scope, spans: items.map(toSpan) }],
  }));
  return requestTypes.traces.encode({ resourceSpans }).finish();
}

/** A protobuf logs request. */
export function encodeLogs(logs: readonly LogRecord[]): Uint8Array {
  const resourceLogs = byOrigin(logs).map(({ resource, scope, items }) => ({
    resource,
    scopeLogs: [{ scope, logRecords: items.map(toLogRecord) }],
  }));
  return requestTypes.logs.encode({ resourceLogs }).finish();
}

function byOrigin<T extends { origin: Origin }>(items: readonly T[]) {
  const groups: { resource: object; scope: object; items: T[] }[] = [];
  for (const item of items) {
    const { resource, scopeName: name, scopeVersion: version } = item.origin;
    if (groups.at(-1)?.items[0]?.origin === item.origin) groups.at(-1)!.items.push(item);
    else groups.push({ resource: { attributes: toPairs(resource) }, scope: { name, version }, items: [item] });
  }
  return groups;
}

function toSpan(span: Span) {
  return {
    traceId: toId(span.traceId),
    spanId: toId(span.spanId),
    parentSpanId: toId(span.parentSpanId),
    name: span.name,
    kind: 1,
    startTimeUnixNano: toNanos(span.start),
    endTimeUnixNano: toNanos(span.end),
    attributes: toPairs(span.attributes),
    events: span.events.map(({ name, time, attributes }) => ({
      name,
      timeUnixNano: toNanos(time),
      attributes: toPairs(attributes),
    })),
    links: span.links.map(({ traceId, spanId, attributes }) => ({
      traceId: toId(traceId),
      spanId: toId(spanId),
      attributes: toPairs(attributes),
    })),
    status: {
      code: { UNSET: undefined, OK: 1, ERROR: 2 }[span.statusCode],
      message: span.statusMessage || undefined,
    },
  };
}

function toLogRecord(log: LogRecord) {
  return {
    timeUnixNano: toNanos(log.time),
    severityNumber: log.severityNumber,
    severityText: log.severityText,
    eventName: log.eventName,
    body: toValue(log.body),
    attributes: toPairs(log.attributes),
    traceId: toId(log.context?.traceId),
    spanId: toId(log.context?.spanId),
  };
}

function toId(hex: string | undefined) {
  return hex === undefined ? undefined : Buffer.from(hex, 'hex');
}

function toNanos(time: Micros | undefined) {
  return time === undefined ? undefined : String(BigInt(Math.round(time)) * 1000n);
}

function toPairs(attributes: Attributes | [string, AttributeValue][]) {
  return [...attributes].map(([key, value]) => ({ key, value: toValue(value) }));
}

function toValue(value: AttributeValue): object {
  if (value === null) return {};
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'number') return Number.isSafeInteger(value) ? { intValue: value } : { doubleValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(toValue) } };
  return { kvlistValue: { values: toPairs(Object.entries(value)) } };
}
