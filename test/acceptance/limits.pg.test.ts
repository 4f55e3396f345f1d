import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  MAX_EVENTS_AND_LINKS,
  MAX_ITEM_MESSAGES,
  MAX_ITEMS,
  MAX_JSON_VALUES,
  MAX_MESSAGES,
} from '../../src/otlp/limits.js';
import { field } from '../otlp/requests.js';
import { JSON_TYPE, PROTOBUF, request } from '../receive/harness.js';
import { startServer, type TestServer } from '../support/server.js';
import { pipeline, span } from '../support/telemetry.js';

const MB = 1024 ** 2;
const GZIP = { ...PROTOBUF, 'content-encoding': 'gzip' };

// One server takes every input. Its time is capped as CPU time, which other work on the machine does not use up.
let server: TestServer;
beforeAll(async () => {
  const wrapper = ['prlimit', '--cpu=40', `--data=${1200 * MB}`];
  server = await startServer({ wrapper, env: { NODE_OPTIONS: '--max-old-space-size=512' } });
});
afterAll(() => server.stop());

const times = (count: number, bytes: Uint8Array | string) => Buffer.alloc(count * bytes.length, bytes);
const inScope = (...content: Uint8Array[]) => field(1, field(2, ...content));
const attribute = (key: string, value: Uint8Array) => field(9, field(1, key), field(2, value));
/** A span that is tracked, and so decoded in full. */
const tracked = (...content: Uint8Array[]) =>
  inScope(
    field(
      2,
      field(1, randomBytes(16)),
      field(2, randomBytes(8)),
      attribute('pipeline.kind', field(1, 'run')),
      ...content,
    ),
  );
const EVENT = field(11, field(3));
const spansJson = (spans: Buffer) => `{"resourceSpans":[{"scopeSpans":[{"spans":[${spans}{}]}]}]}`;

async function expectAnswer(body: Uint8Array | string, headers: object, status: number, words: string | RegExp) {
  const reply = await request(`${server.httpUrl}/v1/traces`, { method: 'POST', headers: { ...headers } }, body);
  expect([reply.status, reply.text]).toEqual([status, expect.stringMatching(words)]);

  const name = expect.getState().currentTestName;
  await server.send([span({ name, trace: name, attributes: pipeline({ kind: 'run' }) })]);
  const stored = () => server.sql('SELECT 1 FROM runspan.pipeline_runs WHERE pipeline = $1', [name]);
  await expect.poll(stored).toHaveLength(1);
  expect(server.output()).not.toMatch(/ERROR|FATAL/);
}

test.for([
  ['a large body', () => Buffer.alloc(33 * MB), PROTOBUF, 413, 'larger than 32 MB'],
  ['4 GB, compressed', () => times(4096, gzipSync(Buffer.alloc(MB))), GZIP, 413, 'larger than 32 MB'],
  ['15 million spans', () => inScope(times(15e6, field(2))), PROTOBUF, 400, `more than ${MAX_ITEMS} spans`],
  ['2 million events', () => tracked(times(2e6, EVENT)), PROTOBUF, 400, `${MAX_EVENTS_AND_LINKS} span events`],
  ['15 million attributes', () => tracked(times(15e6, field(9))), PROTOBUF, 400, `more than ${MAX_MESSAGES} parts`],
  ['4 million JSON objects', () => spansJson(times(3.99e6, '{},')), JSON_TYPE, 400, `${MAX_JSON_VALUES} JSON values`],
  ['15 million JSON numbers', () => `[${times(15e6, '0,')}0]`, JSON_TYPE, 400, `${MAX_JSON_VALUES} JSON values`],
  ['JSON 30 million deep', () => times(30e6, '['), JSON_TYPE, 400, `${MAX_JSON_VALUES} JSON values`],
] as const)('past a limit, it refuses and serves on: %s', ([, body, headers, status, words]) =>
  expectAnswer(body(), headers, status, words),
);

const NEARLY = 0.999;
const PARTS = MAX_ITEM_MESSAGES * NEARLY;
const list = (elements: Buffer) => attribute('list', field(5, elements));

function distinctAttributes(count: number) {
  const each = field(9, field(1, '0000'));
  const all = times(count, each);
  for (let index = 0; index < count; index++) all.write(index.toString(36), index * each.length + 4);
  return all;
}

/** By default, as many of the largest spans as a request may hold. */
const largest = (content: Buffer, count = MAX_MESSAGES / MAX_ITEM_MESSAGES) =>
  Buffer.concat(Array.from({ length: count }, () => tracked(content)));

test('a span past its limit costs only itself', () =>
  expectAnswer(
    tracked(times(3.9e6, field(9))),
    PROTOBUF,
    200,
    `1 span rejected: it has more than ${MAX_ITEM_MESSAGES}`,
  ));

test.for([
  ['events', () => largest(times(MAX_EVENTS_AND_LINKS / 5, EVENT), 5)],
  ['maps', () => largest(list(times(PARTS / 2, field(1, field(6)))))],
  ['attributes', () => tracked(distinctAttributes(PARTS))],
  ['a text', () => tracked(attribute('text', field(1, times(31 * MB, 'x'))))],
] as const)('just within a limit, it accepts and serves on: %s', ([, body]) =>
  expectAnswer(body(), PROTOBUF, 200, /^$/),
);

test.for([
  ['objects', () => spansJson(times((MAX_JSON_VALUES / 2) * NEARLY, '{},')), `${MAX_ITEMS} spans`],
  ['depth', () => `${times(MAX_JSON_VALUES, '[')}${times(MAX_JSON_VALUES, ']')}`, 'expected an object'],
] as const)('JSON that is just small enough to parse is refused after that: %s', ([, body, words]) =>
  expectAnswer(body(), JSON_TYPE, 400, words),
);
