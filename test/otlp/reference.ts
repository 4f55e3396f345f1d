// What our decoders should give, worked out the slow way from protobufjs's full decode.
import protobuf from 'protobufjs';
import type { AttributeValue, LogRecord, Origin, Signal, Span } from '../../src/model/telemetry.js';
import { type OtlpJson, protobufToJson } from '../support/otlp-json.js';

export interface Placed {
  resource: OtlpJson;
  scope: OtlpJson;
  item: OtlpJson;
}

/** Each item with all the other fields of the messages around it. */
export function placedItems(signal: Signal, body: Uint8Array): Placed[] {
  const { resourceSpans, resourceLogs } = protobufToJson(signal, body);
  return (resourceSpans ?? resourceLogs ?? []).flatMap(({ scopeSpans, scopeLogs, ...resource }: OtlpJson) =>
    (scopeSpans ?? scopeLogs ?? []).flatMap(({ spans, logRecords, ...scope }: OtlpJson) =>
      (spans ?? logRecords ?? []).map((item: OtlpJson) => ({ resource, scope, item })),
    ),
  );
}

/**
 * No encoder writes a span's name or id twice. protobufjs then shows only the last, while we check every one, as the
 * Collector does, so the results cannot be compared.
 */
export function repeatsSingleField(type: protobuf.Type, message: Uint8Array): boolean {
  const reader = protobuf.Reader.create(message);
  const seen = new Set<protobuf.Field>();
  while (reader.pos < reader.len) {
    const tag = reader.tag();
    const field = type.fieldsById[tag >>> 3];
    if (field && !field.repeated && seen.has(field)) return true;
    if (field) seen.add(field);
    if (!(field?.resolvedType instanceof protobuf.Type)) reader.skipType(tag & 7);
    else if (repeatsSingleField(field.resolvedType, reader.bytes())) return true;
  }
  return false;
}

const text = (value = '') => value.replaceAll('\0', '\uFFFD');
const id = (hex: string | undefined, digits: number) => (hex?.length === digits && /[^0]/.test(hex) ? hex : undefined);
const fits = (hex: string | undefined, digits: number) => !hex || hex.length === digits;
const idsFit = ({ traceId, spanId }: OtlpJson) => fits(traceId, 32) && fits(spanId, 16);

function context({ traceId, spanId }: OtlpJson) {
  return id(traceId, 32) && id(spanId, 16) ? { traceId, spanId } : undefined;
}

/** What screening should leave. */
export function screened(signal: Signal, placed: Placed[]): Placed[] {
  if (signal === 'traces') {
    return placed.filter(
      ({ item }) => context(item) && fits(item.parentSpanId, 16) && (item.links ?? []).every(idsFit),
    );
  }
  return placed.map((each) => {
    const { traceId: _trace, spanId: _span, ...item } = each.item;
    return idsFit(each.item) ? each : { ...each, item };
  });
}

function time(nanos = '0') {
  const micros = Number(BigInt(nanos) / 1000n);
  return micros > 0 && Number.isSafeInteger(micros) ? micros : undefined;
}

function toValue(value: OtlpJson = {}): AttributeValue {
  if ('stringValue' in value) return text(value.stringValue);
  if ('intValue' in value)
    return Number.isSafeInteger(Number(value.intValue)) ? Number(value.intValue) : value.intValue;
  if ('arrayValue' in value) return (value.arrayValue.values ?? []).map(toValue);
  if ('kvlistValue' in value) return Object.fromEntries(toAttributes(value.kvlistValue.values));
  return value.boolValue ?? value.doubleValue ?? value.bytesValue ?? null;
}

function toAttributes(pairs: OtlpJson[] = []) {
  return new Map(pairs.map(({ key, value }) => [text(key), toValue(value)]));
}

function toOrigin({ resource: { resource }, scope: { scope } }: Placed): Origin {
  return {
    resource: toAttributes(resource?.attributes),
    scopeName: text(scope?.name),
    scopeVersion: text(scope?.version),
  };
}

export function toSpan(placed: Placed): Span {
  const { item } = placed;
  return {
    origin: toOrigin(placed),
    traceId: item.traceId,
    spanId: item.spanId,
    parentSpanId: id(item.parentSpanId, 16),
    name: text(item.name),
    start: time(item.startTimeUnixNano),
    end: time(item.endTimeUnixNano),
    statusCode: item.status?.code === 2 ? 'ERROR' : item.status?.code === 1 ? 'OK' : 'UNSET',
    statusMessage: text(item.status?.message),
    attributes: toAttributes(item.attributes),
    events: (item.events ?? []).map((event: OtlpJson) => ({
      name: text(event.name),
      time: time(event.timeUnixNano),
      attributes: toAttributes(event.attributes),
    })),
    links: (item.links ?? [])
      .filter(context)
      .map((link: OtlpJson) => ({ ...context(link), attributes: toAttributes(link.attributes) })),
  };
}

export function toLogRecord(placed: Placed): LogRecord {
  const { item } = placed;
  return {
    origin: toOrigin(placed),
    context: context(item),
    time: time(item.timeUnixNano) ?? time(item.observedTimeUnixNano),
    severityNumber: item.severityNumber ?? 0,
    severityText: text(item.severityText),
    eventName: text(item.eventName),
    body: toValue(item.body),
    attributes: toAttributes(item.attributes),
  };
}
