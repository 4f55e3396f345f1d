import type { Fact } from '../../model/fact.js';

/**
 * Facts as they are stored: JSON that spells each field's name once, and no value twice running. A fact is a series
 * of fields ending in 0. A field is its number in `fields`, from 1, and its value; or minus that number, alone, if the
 * value is the one it last had. This is half the size of plain JSON, and quicker to write.
 */
type Chunk = [fields: string[], tokens: unknown[]];

const END_OF_FACT = 0;

export function encodeChunk(facts: readonly Fact[]): string {
  const numbers = new Map<string, number>();
  const latest: unknown[] = [undefined];
  const tokens: unknown[] = [];
  for (const fact of facts) {
    for (const field in fact) {
      const value = fact[field as keyof Fact];
      if (value === undefined) continue;
      let number = numbers.get(field);
      if (number === undefined) {
        number = latest.push(undefined) - 1;
        numbers.set(field, number);
      }
      if (value === latest[number]) tokens.push(-number);
      else tokens.push(number, value);
      latest[number] = value;
    }
    tokens.push(END_OF_FACT);
  }
  return JSON.stringify([[...numbers.keys()], tokens] satisfies Chunk);
}

export function decodeChunk(text: string): Fact[] {
  const [fields, tokens]: Chunk = JSON.parse(text);
  const latest: unknown[] = [undefined, ...fields];
  const facts: unknown[] = [];
  let fact: Record<string, unknown> = {};
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at] as number;
    if (token === END_OF_FACT) {
      facts.push(fact);
      fact = {};
      continue;
    }
    if (token > 0) latest[token] = tokens[++at];
    const number = Math.abs(token);
    fact[fields[number - 1] as string] = latest[number];
  }
  return facts as Fact[];
}
