import { describe, expect, test } from 'vitest';
import { decodeLogs } from '../../src/otlp/decode-logs.js';
import { createSpanDecoder } from '../../src/otlp/decode-spans.js';
import { MAX_VALUE_BYTES } from '../../src/otlp/limits.js';
import {
  attributes,
  field,
  fromJson,
  ID_FIELDS,
  logsIn,
  logsJson,
  SCOPE,
  SPAN_ID,
  spansIn,
  TRACE_ID,
  traceRequest,
} from './requests.js';

const decodedValue = (value: object) => spansIn(traceRequest([attributes({ key: value })]))[0]!.attributes.get('key');

describe('which items are built', () => {
  test('spans that match a mark, and no others', () => {
    const decode = createSpanDecoder([
      { scopes: ['dagster'], attributePrefixes: ['pipeline.'] },
      { attributePrefixes: ['pz'], namePrefixes: ['dag_run.'], eventNames: ['pipeline.batch'] },
    ]);
    const spans = [
      { name: 'by key', ...attributes({ 'http.method': {}, 'pipeline.kind': {} }) },
      { name: 'by whole key', ...attributes({ pz: {} }) },
      { name: 'dag_run.by name' },
      { name: 'by event', events: [{ name: 'other' }, { name: 'pipeline.batch' }] },
      { name: 'dag_run', ...attributes({ pipeline: {}, '': {}, note: { stringValue: 'pipeline.kind' } }) },
      { name: 'longer event', events: [{ name: 'pipeline.batches', ...attributes({ 'pipeline.kind': {} }) }] },
    ];
    const scopes = decode(
      Buffer.concat([traceRequest(spans, {}, 'dagster2'), traceRequest([{ name: 'x' }], {}, 'dagster')]),
    );
    expect(scopes.map(({ count, items }) => [count, items.map(({ name }) => name)])).toEqual([
      [6, ['by key', 'by whole key', 'dag_run.by name', 'by event']],
      [1, ['x']],
    ]);
  });

  test('log records with trace context or a pipeline attribute', () => {
    const records = [
      { eventName: 'context', traceId: TRACE_ID, spanId: SPAN_ID },
      { eventName: 'attribute', ...attributes({ 'pipeline.step': {} }) },
      { eventName: 'half', traceId: TRACE_ID },
      { eventName: 'zero', traceId: '0'.repeat(32), spanId: '0'.repeat(16) },
    ];
    const [scope] = decodeLogs(fromJson('logs', logsJson(records)));
    expect([scope!.count, scope!.items.map(({ eventName }) => eventName)]).toEqual([4, ['context', 'attribute']]);
    expect(logsIn(fromJson('logs', logsJson(records, attributes({ 'pipeline.name': {} }))))).toHaveLength(4);
  });

  test('a resource and a scope may follow their spans', () => {
    const scopeSpans = field(2, field(2, ID_FIELDS), field(1, field(1, SCOPE)));
    const resource = field(1, field(1, field(2, field(1, 'orders')), field(1, 'service.name')));
    expect(spansIn(field(1, scopeSpans, resource))[0]!.origin.resource.get('service.name')).toBe('orders');
  });
});

describe('values', () => {
  test.each([
    [{}, null],
    [{ intValue: '9007199254740991' }, 9007199254740991],
    [{ intValue: '9007199254740993' }, '9007199254740993'],
    [{ intValue: '-9223372036854775808' }, '-9223372036854775808'],
    [{ doubleValue: 'NaN' }, 'NaN'],
    [{ doubleValue: '-Infinity' }, '-Infinity'],
    [{ bytesValue: '_-8' }, '/+8='],
    [{ stringValue: 'ok\ud83d' }, 'ok\uFFFD'],
    [{ stringValue: 'a\u0000b' }, 'a\uFFFDb'],
    [{ stringValue: 'a\\u0000b' }, 'a\\u0000b'],
    [{ arrayValue: { values: [{ boolValue: true }, {}, { arrayValue: {} }] } }, [true, null, []]],
  ])('%j is read as %j', (value, expected) => {
    expect(decodedValue(value)).toEqual(expected);
  });

  test('a byte that is not UTF-8 becomes U+FFFD, in a key, a value or a service name', () => {
    const text = Uint8Array.of(0x61, 0x85);
    const pair = (key: Uint8Array | string) => [field(1, key), field(2, field(1, text))];
    const scopeSpans = field(2, field(1, field(1, SCOPE)), field(2, ID_FIELDS, field(9, ...pair(text))));
    const [span] = spansIn(field(1, field(1, field(1, ...pair('service.name'))), scopeSpans));
    expect([...span!.attributes, ...span!.origin.resource]).toEqual([
      ['a\uFFFD', 'a\uFFFD'],
      ['service.name', 'a\uFFFD'],
    ]);
  });

  test('__proto__ is a key like any other', () => {
    const inner = { kvlistValue: { values: [{ key: 'admin', value: { boolValue: true } }] } };
    const value = decodedValue({ kvlistValue: { values: [{ key: '__proto__', value: inner }] } });
    expect(JSON.stringify(value)).toBe('{"__proto__":{"admin":true}}');
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
  });

  test('keys that compete for a place in the cache stay apart', () => {
    const keys = ['Aa', 'BB', ...Array.from({ length: 10_000 }, (_, index) => `é${index}`)];
    const [span] = spansIn(traceRequest([{ attributes: keys.map((key) => ({ key })) }]));
    expect([...span!.attributes.keys()]).toEqual(keys);
  });

  test('a long text keeps both ends', () => {
    const text = decodedValue({ stringValue: `first${'é'.repeat(MAX_VALUE_BYTES)}last` }) as string;
    expect(text).toMatch(/^firsté+\uFFFD…é+last$/);
    expect(text.length).toBeLessThan(MAX_VALUE_BYTES / 2 + 10);
  });

  test.each([
    ['0', undefined],
    ['1728758542911000999', 1728758542911000],
    ['9007199254740991999', 9007199254740991],
    ['9007199254740992000', undefined],
    ['18446744073709551615', undefined],
  ])('the time %s is %s µs', (startTimeUnixNano, micros) => {
    expect(spansIn(traceRequest([{ startTimeUnixNano }]))[0]!.start).toBe(micros);
  });

  test('an all-zero parent and a link to nowhere are no references', () => {
    const [span] = spansIn(traceRequest([{ parentSpanId: '0'.repeat(16), links: [{ traceId: '', spanId: '' }] }]));
    expect(span).toMatchObject({ parentSpanId: undefined, links: [] });
  });
});
