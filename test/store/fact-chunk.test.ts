import fc from 'fast-check';
import { expect, test } from 'vitest';
import { distinctInOrder } from '../../src/derive/fact-order.js';
import { decodeChunk, encodeChunk } from '../../src/store/write/fact-chunk.js';

const often = (...values) => fc.constantFrom(...values);
const facts = fc.array(
  fc.record(
    {
      kind: often('step', 'asset'),
      name: often('load', 'name', '', 'é\n"'),
      spanId: often('a', 'b', undefined),
      attempt: often(0, 1, -1, undefined),
      nests: often(true, undefined),
      attributes: fc.dictionary(often('k', '__proto__'), fc.jsonValue({ maxDepth: 2 })),
    },
    { requiredKeys: ['kind', 'name'] },
  ),
  { maxLength: 30 },
);
const options = { seed: 1, numRuns: 300 };

test('facts come back as their JSON would', () => {
  fc.assert(
    fc.property(facts, (given) => {
      expect(JSON.stringify(decodeChunk(encodeChunk(given)))).toBe(JSON.stringify(given));
    }),
    options,
  );
});

test('the stored form stays as it is', () => {
  const stored = '[["kind","name","attempt"],[1,"step",2,"a",3,0,0,-1,2,"b",0,-1,-2,-3,0]]';
  const given = [
    { kind: 'step', name: 'a', attempt: 0 },
    { kind: 'step', name: 'b' },
    { kind: 'step', name: 'b', attempt: 0 },
  ];
  expect(decodeChunk(stored)).toEqual(given);
  expect(encodeChunk(given)).toBe(stored);
});

test('stored and repeated in any order, facts are derived from in one order, each once', () => {
  const shuffled = facts.chain((all) =>
    fc.tuple(fc.constant(all), fc.shuffledSubarray(all, { minLength: all.length })),
  );
  fc.assert(
    fc.property(shuffled, ([given, again]) => {
      const texts = distinctInOrder(given).map((fact) => JSON.stringify(fact));
      expect(texts.toSorted()).toEqual([...new Set(given.map((fact) => JSON.stringify(fact)))].sort());

      const stored = decodeChunk(encodeChunk(again));
      const distinct = distinctInOrder([...stored, ...given]);
      expect(distinct.map((fact) => JSON.stringify(fact))).toEqual(texts);
      expect(distinct.every((fact) => stored.includes(fact))).toBe(true);
    }),
    options,
  );
});
