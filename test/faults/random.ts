import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { sha256 } from '../../src/demo/chance.js';

export type Random = ReturnType<typeof createRandom>;

/** The same seed and purpose give the same choices. */
export function createRandom(seed: number, purpose: string) {
  const generator = xoroshiro128plus(Number.parseInt(sha256(`${seed} ${purpose}`).slice(0, 8), 16));
  generator.jump();
  const between = (least: number, most: number) => uniformInt(generator, least, most);
  return {
    between,
    oneIn: (times: number) => between(1, times) === 1,
    pick: <Item>(items: readonly Item[]) => items[between(0, items.length - 1)]!,
    shuffle: <Item>(items: readonly Item[]) =>
      items
        .map((item) => ({ item, place: between(0, 1e9) }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
