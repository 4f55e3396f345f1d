import { expect, test } from 'vitest';
import { MalformedRequest } from '../../src/otlp/json.js';
import { MAX_JSON_VALUES } from '../../src/otlp/limits.js';
import { screenRequest } from '../../src/otlp/screen.js';
import { itemsOf } from '../support/otlp-json.js';
import { fromJson, logsIn, logsJson, SPAN_ID, spansIn, TRACE_ID, traceJson, traceRequest } from './requests.js';

const request = (span: string) => `{"resourceSpans":[{"scopeSpans":[{"spans":[{${span}}]}]}]}`;
const converted = (span: string) => itemsOf('traces', fromJson('traces', request(span)))[0];

test.each([
  ['"startTimeUnixNano":"1728758542911000000"', { startTimeUnixNano: '1728758542911000000' }],
  ['"startTimeUnixNano":1700000000123456789', { startTimeUnixNano: '1700000000123456789' }],
  ['"end_time_unix_nano" :\r\n 18446744073709551615\r\n', { endTimeUnixNano: '18446744073709551615' }],
  ['"endTimeUnixNano":1.7e+18', { endTimeUnixNano: '1700000000000000000' }],
  ['"name":"{\\"intValue\\":1700000000123456789}"', { name: '{"intValue":1700000000123456789}' }],
  ['"kind":"SPAN_KIND_CLIENT","status":{"code":"STATUS_CODE_ERROR"}', { kind: 3, status: { code: 2 } }],
  ['"kind":"2","status":{"code":"Ok"}', { kind: 2, status: { code: 1 } }],
  ['"droppedLinksCount":"7","flags":257', { droppedLinksCount: 7, flags: 257 }],
  ['"name":null,"kind":null,"attributes":null,"status":null', {}],
  ['"future":{"a":[1]},"__proto__":{"name":"x"},"constructor":1', {}],
  [`"traceId":"${TRACE_ID.toUpperCase()}","parentSpanId":""`, { traceId: TRACE_ID, parentSpanId: '' }],
])('%s', (span, expected) => {
  expect(converted(span)).toEqual(expected);
});

test.each([
  ['"intValue":"25"', { intValue: '25' }],
  ['"intValue":-25', { intValue: '-25' }],
  ['"intValue":9007199254740993', { intValue: '9007199254740993' }],
  ['"int_value":-9223372036854775807', { intValue: '-9223372036854775807' }],
  ['"intValue":9223372036854775808', { doubleValue: 2 ** 63 }],
  ['"intValue":1e21', { doubleValue: 1e21 }],
  ['"doubleValue":3', { doubleValue: 3 }],
  ['"doubleValue":"2.5"', { doubleValue: 2.5 }],
  ['"doubleValue":null', {}],
  ['"boolValue":false', { boolValue: false }],
])('the value %s', (value, expected) => {
  expect(converted(`"attributes":[{"value":{${value}}}]`)).toEqual({ attributes: [{ value: expected }] });
});

test('a byte order mark, CRLF and indentation change nothing', () => {
  const json = traceJson([{ name: 'load' }]);
  const saved = `\uFEFF${JSON.stringify(json, null, '\t').replaceAll('\n', '\r\n')}\r\n`;
  expect(fromJson('traces', saved)).toEqual(fromJson('traces', json));
});

test.each(['', '{}', '{"resourceSpans":[]}'])('%j is an empty request', (json) => {
  expect(fromJson('traces', json)).toHaveLength(0);
});

test('a log record has the same ids as its span, and its severity may be a name', () => {
  const ids = { traceId: TRACE_ID, spanId: SPAN_ID };
  const [log] = logsIn(fromJson('logs', logsJson([{ ...ids, severityNumber: 'SEVERITY_NUMBER_WARN2' }])));
  expect(spansIn(traceRequest([ids]))[0]).toMatchObject(log!.context!);
  expect(log!.severityNumber).toBe(14);
});

test('brackets and commas within a text are no values', () => {
  const name = `\\"${'{[,'.repeat(MAX_JSON_VALUES)}\\`;
  expect(screenRequest('traces', traceRequest([{ name }, { name }]))).toMatchObject({ accepted: 2 });
});

test('a value nested 100,000 deep costs only its span', () => {
  const value = `${'{"arrayValue":{"values":['.repeat(100_000)}${']}}'.repeat(100_000)}`;
  const json = JSON.stringify(traceJson([{ attributes: [{ value: 'here' }] }, {}])).replace('"here"', value);
  expect(screenRequest('traces', fromJson('traces', json))).toMatchObject({ accepted: 1, rejected: 1 });
});

test.each([
  ['base64 ids', request('"traceId":"W47/95gDgQPSabYzgT/GDA=="'), /spans\[0\]\.traceId: expected 32 hex .*not base64/],
  ['a base64 link', request('"links":[{"spanId":"7uGbfsPBsXQ="}]'), /links\[0\]\.spanId: expected 16 hex/],
  ['a date', request('"startTimeUnixNano":"2027-01-02"'), /startTimeUnixNano: expected a number, found "2027-01-02"/],
  ['a negative time', request('"startTimeUnixNano":-1'), /expected nanoseconds since 1970/],
  ['a map of attributes', request('"attributes":{"a":1}'), /attributes: expected an array, found an object/],
  ['a bare value', request('"attributes":[{"key":"a","value":1}]'), /attributes\[0\]\.value: expected an object/],
  ['a fraction', request('"attributes":[{"value":{"intValue":1.5}}]'), /expected a whole number, found 1.5/],
  ['an unknown name', request('"kind":"sideways"'), /kind: expected a number or a name such as SPAN_KIND_INTERNAL/],
  ['logs', JSON.stringify(logsJson([{}])), /it holds logs, which go to \/v1\/logs/],
  ['an array', '[]', /expected an object, found an array/],
  ['broken JSON', '{"resourceSpans":[', /not a JSON OTLP traces request: Unexpected end/],
  ['a bare NaN, in one line', '{"a":\n NaN\n}', /Unexpected token 'N', "{"a": NaN }" is not valid JSON$/],
  ['countless brackets', '['.repeat(MAX_JSON_VALUES + 1), /send smaller batches/],
])('refuses %s', (_name, json, cause) => {
  expect(() => fromJson('traces', json)).toThrow(MalformedRequest);
  expect(() => fromJson('traces', json)).toThrow(cause);
});
