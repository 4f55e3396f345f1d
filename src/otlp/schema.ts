import type { Signal } from '../model/telemetry.js';

export const VARINT = 0;
export const FIXED64 = 1;
export const DELIMITED = 2;
export const FIXED32 = 5;

const SCALAR_WIRE_TYPES = {
  string: DELIMITED,
  bytes: DELIMITED,
  traceId: DELIMITED,
  spanId: DELIMITED,
  bool: VARINT,
  uint32: VARINT,
  int64: VARINT,
  spanKind: VARINT,
  statusCode: VARINT,
  severity: VARINT,
  time: FIXED64,
  double: FIXED64,
  fixed32: FIXED32,
};

export type ScalarType = keyof typeof SCALAR_WIRE_TYPES;

/** The messages of opentelemetry-proto 1.11 that traces and logs use: each field's number, type and repetition. */
const DEFINITIONS = {
  TraceRequest: { resourceSpans: [1, 'ResourceSpans', 'repeated'] },
  ResourceSpans: { resource: [1, 'Resource'], scopeSpans: [2, 'ScopeSpans', 'repeated'], schemaUrl: [3, 'string'] },
  ScopeSpans: { scope: [1, 'Scope'], spans: [2, 'Span', 'repeated'], schemaUrl: [3, 'string'] },
  Span: {
    traceId: [1, 'traceId'],
    spanId: [2, 'spanId'],
    traceState: [3, 'string'],
    parentSpanId: [4, 'spanId'],
    name: [5, 'string'],
    kind: [6, 'spanKind'],
    startTimeUnixNano: [7, 'time'],
    endTimeUnixNano: [8, 'time'],
    attributes: [9, 'KeyValue', 'repeated'],
    droppedAttributesCount: [10, 'uint32'],
    events: [11, 'Event', 'repeated'],
    droppedEventsCount: [12, 'uint32'],
    links: [13, 'Link', 'repeated'],
    droppedLinksCount: [14, 'uint32'],
    status: [15, 'Status'],
    flags: [16, 'fixed32'],
  },
  Event: {
    timeUnixNano: [1, 'time'],
    name: [2, 'string'],
    attributes: [3, 'KeyValue', 'repeated'],
    droppedAttributesCount: [4, 'uint32'],
  },
  Link: {
    traceId: [1, 'traceId'],
    spanId: [2, 'spanId'],
    traceState: [3, 'string'],
    attributes: [4, 'KeyValue', 'repeated'],
    droppedAttributesCount: [5, 'uint32'],
    flags: [6, 'fixed32'],
  },
  Status: { message: [2, 'string'], code: [3, 'statusCode'] },
  LogsRequest: { resourceLogs: [1, 'ResourceLogs', 'repeated'] },
  ResourceLogs: { resource: [1, 'Resource'], scopeLogs: [2, 'ScopeLogs', 'repeated'], schemaUrl: [3, 'string'] },
  ScopeLogs: { scope: [1, 'Scope'], logRecords: [2, 'LogRecord', 'repeated'], schemaUrl: [3, 'string'] },
  LogRecord: {
    timeUnixNano: [1, 'time'],
    severityNumber: [2, 'severity'],
    severityText: [3, 'string'],
    body: [5, 'AnyValue'],
    attributes: [6, 'KeyValue', 'repeated'],
    droppedAttributesCount: [7, 'uint32'],
    flags: [8, 'fixed32'],
    traceId: [9, 'traceId'],
    spanId: [10, 'spanId'],
    observedTimeUnixNano: [11, 'time'],
    eventName: [12, 'string'],
  },
  Resource: {
    attributes: [1, 'KeyValue', 'repeated'],
    droppedAttributesCount: [2, 'uint32'],
    entityRefs: [3, 'EntityRef', 'repeated'],
  },
  EntityRef: {
    schemaUrl: [1, 'string'],
    type: [2, 'string'],
    idKeys: [3, 'string', 'repeated'],
    descriptionKeys: [4, 'string', 'repeated'],
  },
  Scope: {
    name: [1, 'string'],
    version: [2, 'string'],
    attributes: [3, 'KeyValue', 'repeated'],
    droppedAttributesCount: [4, 'uint32'],
  },
  KeyValue: { key: [1, 'string'], value: [2, 'AnyValue'] },
  AnyValue: {
    stringValue: [1, 'string'],
    boolValue: [2, 'bool'],
    intValue: [3, 'int64'],
    doubleValue: [4, 'double'],
    arrayValue: [5, 'ArrayValue'],
    kvlistValue: [6, 'KeyValueList'],
    bytesValue: [7, 'bytes'],
  },
  ArrayValue: { values: [1, 'AnyValue', 'repeated'] },
  KeyValueList: { values: [1, 'KeyValue', 'repeated'] },
} as const;

type Definitions = typeof DEFINITIONS;
export type MessageName = keyof Definitions;
type FieldDefinition = readonly [number: number, type: ScalarType | MessageName, repeated?: 'repeated'];

export interface Field {
  name: string;
  /** The field's number and wire type, as they precede its value. */
  tag: number;
  type: ScalarType | MessageName;
  isMessage: boolean;
  repeated: boolean;
}

export const MESSAGE_NAMES = Object.keys(DEFINITIONS) as MessageName[];
export const REQUEST_MESSAGE: Record<Signal, MessageName> = { traces: 'TraceRequest', logs: 'LogsRequest' };

export function tagOf(fieldNumber: number, wireType: number): number {
  return (fieldNumber << 3) | wireType;
}

export function fieldsOf(message: MessageName): Field[] {
  return Object.entries<FieldDefinition>(DEFINITIONS[message]).map(([name, [number, type, repeated]]) => {
    const isMessage = type in DEFINITIONS;
    const tag = tagOf(number, isMessage ? DELIMITED : SCALAR_WIRE_TYPES[type as ScalarType]);
    return { name, tag, type, isMessage, repeated: repeated !== undefined };
  });
}

export function tagsOf<M extends MessageName>(message: M): Record<keyof Definitions[M], number> {
  const tags = Object.fromEntries(fieldsOf(message).map(({ name, tag }) => [name, tag]));
  return tags as Record<keyof Definitions[M], number>;
}

/** Whether entering this message goes one level deeper into a value. */
export function isNesting(message: MessageName): boolean {
  return message === 'ArrayValue' || message === 'KeyValueList';
}

/** Traces and logs share one envelope: a request holds resources, which hold scopes, which hold items. */
export const ENVELOPE = {
  resources: tagsOf('TraceRequest').resourceSpans,
  resource: tagsOf('ResourceSpans').resource,
  scopes: tagsOf('ResourceSpans').scopeSpans,
  scope: tagsOf('ScopeSpans').scope,
  items: tagsOf('ScopeSpans').spans,
};

export const ID_BYTES = { traceId: 16, spanId: 8 };
