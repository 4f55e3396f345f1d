import { type DerivedGroup, deriveGroup } from '../derive/derive-group.js';
import { redundantFacts } from '../derive/prune.js';
import { compareText } from '../model/collections.js';
import { PermanentError } from '../model/errors.js';
import type { Fact } from '../model/fact.js';

interface WrittenFact {
  fact: Fact;
  /** The fact as JSON: what is stored, and what tells a repeated fact. */
  line: string;
  isStored: boolean;
}

export interface Derivation {
  group: DerivedGroup;
  factCount: number;
  /** The lines to store: the new ones or, with `replacesStored`, all. */
  lines: string[];
  replacesStored: boolean;
}

/** Derives a group from its stored chunks and its new facts. Many small chunks are replaced by a few large ones. */
export function derive(chunks: readonly string[], arrived: readonly Fact[]): Derivation {
  const all: WrittenFact[] = [];
  for (const chunk of chunks)
    for (const line of chunk.split('\n')) all.push({ fact: JSON.parse(line), line, isStored: true });
  for (const fact of arrived) all.push({ fact, line: JSON.stringify(fact), isStored: false });
  // Sorting makes the rows the same for any order of arrival. It is stable, so a stored fact precedes its repetition.
  const distinct = all
    .sort((a, b) => compareText(a.line, b.line))
    .filter(({ line }, index) => line !== all[index - 1]?.line);
  const facts = distinct.map(({ fact }) => fact);

  const replacesStored = chunks.length > 32 + facts.length / 100;
  const redundant = replacesStored ? redundantFacts(facts) : undefined;
  const lines = distinct
    .filter(({ fact, isStored }) => (redundant ? !redundant.has(fact) : !isStored))
    .map(({ line }) => line);
  try {
    return { group: deriveGroup(facts), factCount: facts.length - (redundant?.size ?? 0), lines, replacesStored };
  } catch (error) {
    throw new PermanentError(`deriving a run failed: ${error instanceof Error ? error.stack : error}`, {
      cause: error,
    });
  }
}
