import { createHash } from 'node:crypto';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Random choices and ids that are the same for the same seed. */
export interface Chance {
  /** Near `usual`, with a longer tail upwards. */
  around(usual: number): number;
  count(usual: number): number;
  happens(probability: number): boolean;
  hex(digits: number): string;
  uuid(): string;
}

export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

export function createChance(seed: string): Chance {
  const generator = xoroshiro128plus(Number.parseInt(sha256(seed).slice(0, 8), 16));
  // The generator's first values follow its seed closely.
  generator.jump();
  let idsGiven = 0;
  const around = (usual: number): number => usual * (0.85 + 0.45 * uniformFloat64(generator) ** 2);
  const hex = (digits: number): string => sha256(`${seed}/${idsGiven++}`).slice(0, digits);
  return {
    around,
    hex,
    count: (usual) => Math.round(around(usual)),
    happens: (probability) => uniformFloat64(generator) < probability,
    uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(12)}`,
  };
}
