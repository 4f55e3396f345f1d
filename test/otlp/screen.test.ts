import { expect, test } from 'vitest';
import {
  MAX_EVENTS_AND_LINKS,
  MAX_ITEM_MESSAGES,
  MAX_ITEMS,
  MAX_MESSAGES,
  MAX_NESTING,
} from '../../src/otlp/limits.js';
import { MalformedRequest, screenRequest } from '../../src/otlp/screen.js';
import { itemsOf, protobufToJson } from '../support/otlp-json.js';
import {
  attributes,
  field,
  fromJson,
  ID_FIELDS,
  logsJson,
  nested,
  SPAN_ID,
  spanId,
  TRACE_ID,
  traceJson,
  traceRequest,
} from './requests.js';

const inRequest = (...span: Uint8Array[]) => field(1, field(2, field(2, ...span)));

test('a sound request is returned as it is', () => {
  const body = traceRequest([{}, { events: [attributes({ deep: nested(MAX_NESTING) })] }]);
  const screened = screenRequest('traces', body);
  expect(screened).toEqual({ body, accepted: 2, rejected: 0, message: '' });
  expect(screened.body).toBe(body);
  expect(itemsOf('traces', body)).toHaveLength(2);
  expect(screenRequest('logs', new Uint8Array())).toMatchObject({ accepted: 0, rejected: 0 });
});

test.each([
  [{ traceId: '' }, 'the trace id must be 16 bytes'],
  [{ traceId: null }, 'the trace id must be 16 bytes'],
  [{ traceId: '0'.repeat(32) }, 'the trace id must be 16 bytes'],
  [{ traceId: SPAN_ID }, 'the trace id must be 16 bytes'],
  [{ traceId: TRACE_ID.slice(1) }, 'the trace id must be 16 bytes'],
  [{ spanId: '0'.repeat(16) }, 'the span id must be 8 bytes'],
  [{ spanId: 'not a span id!!!' }, 'the span id must be 8 bytes'],
  [{ parentSpanId: 'abcd' }, 'the id of its parent or of a link has the wrong length'],
  [{ links: [{ traceId: 'abcd', spanId: SPAN_ID }] }, 'the id of its parent or of a link has the wrong length'],
  [attributes({ deep: nested(MAX_NESTING + 1) }), 'a value is nested more than 30 deep'],
  [attributes({ deep: nested(500, 'array') }), 'a value is nested more than 30 deep'],
])('bad span %# costs only itself', (bad, cause) => {
  const resource = attributes({ 'service.name': { stringValue: 'orders' } });
  const { body, ...verdict } = screenRequest('traces', traceRequest([{}, bad, {}], resource));
  expect(verdict).toEqual({ accepted: 2, rejected: 1, message: expect.stringContaining(`1 span rejected: ${cause}`) });
  expect(protobufToJson('traces', body)).toEqual(traceJson([{}, { spanId: spanId(3) }], resource));
});

test('the spans beside a bad one keep their unknown fields, and a scope left empty goes', () => {
  const kept = field(1, field(99, 'r'), field(2, field(98, 's'), field(2, ID_FIELDS, field(97, 'future'))));
  const { body } = screenRequest('traces', Buffer.concat([inRequest(field(5, 'no ids')), kept]));
  expect(body).toEqual(kept);
});

test('each cause is counted in the message', () => {
  const screened = screenRequest('traces', traceRequest([{ traceId: '' }, { spanId: '' }, { traceId: '' }]));
  expect(screened.message).toMatch(/^2 spans rejected: the trace id .*; 1 span rejected: the span id /);
  expect([screened.accepted, screened.body.length]).toEqual([0, 0]);
});

test('a log record with a bad id is kept, without its context', () => {
  const records = [{ eventName: 'kept', traceId: 'abcd', spanId: SPAN_ID }, { body: nested(MAX_NESTING + 1) }];
  const screened = screenRequest('logs', fromJson('logs', logsJson(records)));
  expect(screened).toMatchObject({
    accepted: 1,
    rejected: 1,
    message: expect.stringContaining('without trace context'),
  });
  expect(itemsOf('logs', screened.body)).toEqual([{ eventName: 'kept' }]);
});

test.each([
  ['cut short', traceRequest([{}]).subarray(0, -1), /TraceRequest at byte 0 ends in the middle of a field/],
  ['a field longer than its span', inRequest(ID_FIELDS, Uint8Array.of(0x2a, 9)), /Span at byte 6 ends in the middle/],
  ['a name that is a number', inRequest(ID_FIELDS, Uint8Array.of(0x28, 1)), /field 5 of Span has the wrong wire type/],
  ['JSON', Buffer.from('{"resourceSpans":[]}'), /not a protobuf OTLP traces request/],
  ['logs', fromJson('logs', logsJson([{ timeUnixNano: 1 }])), /wrong wire type/],
  ['a deep resource', traceRequest([{}], attributes({ deep: nested(MAX_NESTING + 1) })), /resource or scope .* nested/],
  ['a huge resource', field(1, field(1, Buffer.alloc(MAX_ITEM_MESSAGES * 2, field(1)))), /scope has more than 250000/],
  ['endless groups', Buffer.alloc(100_000, 0x7b), /max depth/],
  ['countless spans', field(1, field(2, Buffer.alloc(MAX_ITEMS * 2, field(2)))), /more than 250000 spans/],
  ['countless scopes', field(1, Buffer.alloc(MAX_ITEMS * 2, field(2))), /more than 250000 spans/],
  ['countless attributes', inRequest(Buffer.alloc(MAX_MESSAGES * 2, field(9))), /more than 4000000 parts/],
  ['countless links', inRequest(Buffer.alloc(MAX_EVENTS_AND_LINKS * 2 + 2, field(13))), /500000 span events and links/],
])('a request is malformed: %s', (_name, body, cause) => {
  expect(() => screenRequest('traces', body)).toThrow(MalformedRequest);
  expect(() => screenRequest('traces', body)).toThrow(cause);
});
