import fc from 'fast-check';
import { expect, test } from 'vitest';
import { split } from '../../src/forward/parcels.js';
import { forEachItem } from '../../src/otlp/envelope.js';
import { requests } from '../otlp/arbitraries.js';
import { placedItems } from '../otlp/reference.js';

test.each(['traces', 'logs'] as const)('split %s keep their order, resource and scope, within the size', (signal) => {
  fc.assert(
    fc.property(requests(signal), fc.nat(1000), (body, room) => {
      let maxBytes = room;
      forEachItem(body, ({ resourceFields, scopeFields }) => {
        maxBytes = Math.max(maxBytes, room + 1.5 * (resourceFields.length + scopeFields.length));
      });
      const pieces = split(body, maxBytes).map((piece) => ({ ...piece, items: placedItems(signal, piece.body) }));
      expect(pieces.flatMap(({ items }) => items)).toEqual(placedItems(signal, body));
      for (const piece of pieces) expect(piece.body.length <= maxBytes || piece.items.length === 1).toBe(true);
    }),
    { seed: 1, numRuns: 100, endOnFailure: true },
  );
});
