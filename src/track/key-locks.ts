import { keysOf, type Parcel } from './arrivals.js';

/**
 * Lets transactions of one replica run side by side. Consecutive requests nearly always share a run, and two that
 * both created it would make one start over. This only saves work: the database's locks keep the rows right.
 */
export class KeyLocks {
  private readonly holders = new Map<string, Promise<unknown>>();

  /** Writes the parcels whose traces and runs are free now, and the others when they are. */
  async inParts<Result>(parcels: readonly Parcel[], write: (part: Parcel[]) => Promise<Result>): Promise<Result[]> {
    const free: Parcel[] = [];
    const held: Parcel[] = [];
    const awaited = new Set<Promise<unknown>>();
    for (const parcel of parcels) {
      const holders = keysOf(parcel).flatMap((key) => this.holders.get(key) ?? []);
      for (const holder of holders) awaited.add(holder);
      (holders.length > 0 ? held : free).push(parcel);
    }
    // Two transactions pay off only when the first has most of the work.
    const [first, second] = free.length > held.length * 4 ? [free, held] : [[], [...parcels]];
    const writes: Promise<Result>[] = [];
    if (first.length > 0) writes.push(this.hold(first, write(first)));
    if (second.length > 0)
      writes.push(
        this.hold(
          second,
          Promise.allSettled(awaited).then(() => write(second)),
        ),
      );
    return Promise.all(writes);
  }

  private hold<Result>(parcels: readonly Parcel[], work: Promise<Result>): Promise<Result> {
    const keys = parcels.flatMap(keysOf);
    const release = (): void => {
      for (const key of keys) if (this.holders.get(key) === work) this.holders.delete(key);
    };
    for (const key of keys) this.holders.set(key, work);
    work.then(release, release);
    return work;
  }
}
