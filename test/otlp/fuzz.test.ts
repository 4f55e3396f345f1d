import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Attributes, Signal, Span } from '../../src/model/telemetry.js';
import { decodeLogs } from '../../src/otlp/decode-logs.js';
import { createSpanDecoder } from '../../src/otlp/decode-spans.js';
import { jsonToProtobuf } from '../../src/otlp/json.js';
import { MalformedRequest, screenRequest } from '../../src/otlp/screen.js';
import { protobufToJson } from '../support/otlp-json.js';
import { requestTypes } from '../support/otlp-schema.js';
import { damage, damages, requests } from './arbitraries.js';
import { placedItems, repeatsSingleField, screened, toLogRecord, toSpan } from './reference.js';

// For a long run: FUZZ_INPUTS=200000 FUZZ_SEED=2 npx vitest run --project unit test/otlp/fuzz
const INPUTS = Number(process.env.FUZZ_INPUTS ?? 6000);
const DAMAGED_COPIES = 14;
/** For each of two signals, in two encodings, a sound request and its damaged copies. */
const numRuns = Math.ceil(INPUTS / 4 / (1 + DAMAGED_COPIES));
// Shrinking moves the damage to other bytes, so it takes very long and finds little.
const options = { numRuns, seed: Number(process.env.FUZZ_SEED ?? 1), endOnFailure: true };
const copies = fc.array(damages, { minLength: DAMAGED_COPIES, maxLength: DAMAGED_COPIES });

const decodeSpans = createSpanDecoder([
  { scopes: ['marked'], attributePrefixes: ['pipeline.'], namePrefixes: ['run.'], eventNames: ['pipeline'] },
]);
const hasPipelineKey = (attributes: Attributes) => [...attributes.keys()].some((key) => key.startsWith('pipeline.'));
const isMarked = ({ origin, attributes, name, events }: Span) =>
  origin.scopeName === 'marked' ||
  hasPipelineKey(attributes) ||
  name.startsWith('run.') ||
  events.some((event) => event.name === 'pipeline');

/** Throws `MalformedRequest`, or else screening and decoding agree with protobufjs. */
function compareWithFullDecode(signal: Signal, original: Uint8Array) {
  const { body, accepted, rejected } = screenRequest(signal, original);
  const sent = placedItems(signal, original);
  const kept = placedItems(signal, body);
  const scopes = signal === 'traces' ? decodeSpans(body) : decodeLogs(body);
  if (repeatsSingleField(requestTypes[signal], original)) return;

  deepStrictEqual(kept, screened(signal, sent));
  deepStrictEqual([accepted, rejected], [kept.length, sent.length - kept.length]);
  const wanted =
    signal === 'traces'
      ? kept.map(toSpan).filter(isMarked)
      : kept
          .map(toLogRecord)
          .filter((log) => log.context || hasPipelineKey(log.attributes) || hasPipelineKey(log.origin.resource));
  deepStrictEqual(
    scopes.flatMap<unknown>(({ items }) => items),
    wanted,
  );
  deepStrictEqual(
    scopes.reduce((sum, { count }) => sum + count, 0),
    accepted,
  );
}

function refusalOf(work: () => void): MalformedRequest | undefined {
  try {
    work();
  } catch (error) {
    if (error instanceof MalformedRequest) return error;
    throw error;
  }
}

describe.each(['traces', 'logs'] as const)('%s', { timeout: 60_000 + INPUTS * 10 }, (signal) => {
  test('protobuf is refused for a reason, or read as protobufjs reads it', () => {
    const outcomes = new Set<boolean>();
    fc.assert(
      fc.property(requests(signal), copies, (body, edits) => {
        compareWithFullDecode(signal, body);
        for (const damaged of edits.map((each) => damage(body, each))) {
          const refusal = refusalOf(() => compareWithFullDecode(signal, damaged));
          outcomes.add(refusal === undefined);
          // protobufjs passes over a known field of the wrong wire type. The Collector refuses it, so we must.
          if (refusal && !refusal.message.includes('wrong wire type')) {
            expect(() => protobufToJson(signal, damaged)).toThrow();
          }
        }
      }),
      options,
    );
    expect(outcomes.size).toBe(2);
  });

  test('JSON gives the same request as protobuf, and damaged JSON is refused or sound', () => {
    fc.assert(
      fc.property(requests(signal), copies, (body, edits) => {
        const quoted = JSON.stringify(protobufToJson(signal, body));
        const bare = Buffer.from(quoted.replace(/("(?:intValue|\w+UnixNano)":)"(-?\d+)"/g, '$1$2'));
        for (const json of [Buffer.from(quoted), bare]) {
          deepStrictEqual(protobufToJson(signal, jsonToProtobuf(signal, json)), protobufToJson(signal, body));
        }
        for (const damaged of edits.map((each) => damage(bare, each))) {
          const refusal = refusalOf(() => compareWithFullDecode(signal, jsonToProtobuf(signal, damaged)));
          if (refusal) expect(refusal.message).toMatch(/^not a JSON OTLP/);
        }
      }),
      options,
    );
  });
});
