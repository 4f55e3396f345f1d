import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  JsonLogsSerializer,
  JsonTraceSerializer,
  ProtobufLogsSerializer,
  ProtobufTraceSerializer,
} from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { describe, expect, test } from 'vitest';
import { jsonToProtobuf } from '../../src/otlp/json.js';
import { decodeStatus, encodeExportResponse, encodeStatus } from '../../src/otlp/replies.js';
import { screenRequest } from '../../src/otlp/screen.js';
import { itemsOf } from '../support/otlp-json.js';
import { logsIn, SCOPE, SPAN_ID, spansIn, TRACE_ID } from './requests.js';

const resource = resourceFromAttributes({ 'service.name': 'orders' });
const remote = { traceId: TRACE_ID, spanId: SPAN_ID, traceFlags: 1, isRemote: true };
const values = {
  text: 'Zürich 🚉',
  empty: '',
  no: false,
  zero: 0,
  below: -3,
  large: 2 ** 53 - 1,
  ratio: 0.25,
  list: [1, 2],
};

function finishedSpans() {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ resource, spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const links = [{ context: remote, attributes: { why: 'upstream' } }];
  const options = { kind: SpanKind.CLIENT, startTime: [1_700_000_000, 123_456_789] as [number, number], links };
  provider
    .getTracer(SCOPE, '1.2')
    .startSpan('load', { ...options, attributes: values }, trace.setSpanContext(ROOT_CONTEXT, remote))
    .addEvent('exception', { 'exception.type': 'KeyError' }, [1_700_000_001, 999])
    .setStatus({ code: SpanStatusCode.ERROR, message: 'no such key' })
    .end([1_700_000_002, 999_999_999]);
  return exporter.getFinishedSpans();
}

const logRecord = {
  resource,
  instrumentationScope: { name: 'logger', version: '3' },
  hrTime: [0, 0] as [number, number],
  hrTimeObserved: [1_700_000_000, 5_000] as [number, number],
  spanContext: remote,
  severityNumber: 17,
  severityText: 'ERROR',
  eventName: 'pipeline.batch',
  body: { rows: [1, 'two', null], raw: Uint8Array.of(1, 2, 3) },
  attributes: values,
  droppedAttributesCount: 0,
};

describe.each([
  { encoding: 'protobuf', traces: ProtobufTraceSerializer, logs: ProtobufLogsSerializer },
  { encoding: 'json', traces: JsonTraceSerializer, logs: JsonLogsSerializer },
] as const)('the JavaScript SDK in $encoding', ({ encoding, traces, logs }) => {
  const toProtobuf = (signal: 'traces' | 'logs', bytes: Uint8Array | undefined) =>
    encoding === 'json' ? jsonToProtobuf(signal, bytes!) : bytes!;

  test('a span is decoded with all that it holds', () => {
    const spans = finishedSpans();
    const body = toProtobuf('traces', traces.serializeRequest(spans));
    expect(screenRequest('traces', body).body).toBe(body);
    expect(spansIn(body)).toEqual([
      {
        origin: { resource: new Map([['service.name', 'orders']]), scopeName: SCOPE, scopeVersion: '1.2' },
        traceId: TRACE_ID,
        spanId: spans[0]!.spanContext().spanId,
        parentSpanId: SPAN_ID,
        name: 'load',
        start: 1_700_000_000_123_456,
        end: 1_700_000_002_999_999,
        statusCode: 'ERROR',
        statusMessage: 'no such key',
        attributes: new Map(Object.entries(values)),
        events: [
          { name: 'exception', time: 1_700_000_001_000_000, attributes: new Map([['exception.type', 'KeyError']]) },
        ],
        links: [{ traceId: TRACE_ID, spanId: SPAN_ID, attributes: new Map([['why', 'upstream']]) }],
      },
    ]);
    expect(itemsOf('traces', body)).toMatchObject([
      { kind: 3, flags: 0x301, startTimeUnixNano: '1700000000123456789' },
    ]);
  });

  test('a log record is decoded with all that it holds', () => {
    expect(logsIn(toProtobuf('logs', logs.serializeRequest([logRecord])))).toEqual([
      {
        origin: { resource: new Map([['service.name', 'orders']]), scopeName: 'logger', scopeVersion: '3' },
        context: { traceId: TRACE_ID, spanId: SPAN_ID },
        time: 1_700_000_000_000_005,
        severityNumber: 17,
        severityText: 'ERROR',
        eventName: 'pipeline.batch',
        body: { rows: [1, 'two', null], raw: 'AQID' },
        attributes: new Map(Object.entries(values)),
      },
    ]);
  });

  test('it reads our replies', () => {
    expect(traces.deserializeResponse(encodeExportResponse('traces', encoding, { rejected: 0, message: '' }))).toEqual(
      {},
    );
    const partial = { rejected: 2, message: 'bad ids' };
    const count = encoding === 'json' ? '2' : 2;
    expect(traces.deserializeResponse(encodeExportResponse('traces', encoding, partial))).toEqual({
      partialSuccess: { rejectedSpans: count, errorMessage: 'bad ids' },
    });
    expect(logs.deserializeResponse(encodeExportResponse('logs', encoding, partial))).toEqual({
      partialSuccess: { rejectedLogRecords: count, errorMessage: 'bad ids' },
    });
  });
});

test('a status carries its retry delay as google.rpc.RetryInfo', () => {
  const status = { code: 14, message: 'full', retryAfterMs: 1500 };
  const typeUrl = Buffer.from('type.googleapis.com/google.rpc.RetryInfo').toString('hex');
  const bytes = encodeStatus('protobuf', status);
  expect(bytes.toString('hex')).toBe(`080e120466756c6c1a360a28${typeUrl}120a0a0808011080cab5ee01`);
  expect(decodeStatus(bytes)).toEqual(status);
  expect(decodeStatus(Buffer.from('<html>'))).toBeUndefined();
  expect(JSON.parse(encodeStatus('json', status).toString())).toEqual({ code: 14, message: 'full' });
});
