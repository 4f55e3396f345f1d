export interface Stoppable {
  stop(): Promise<unknown>;
}

/** Each may be called twice, and then waits for the same stop. */
const stops = new Set<() => Promise<unknown>>();

/** Lends something that was started, and stops it afterwards. */
export async function using<Thing extends Stoppable, Result>(
  starting: Promise<Thing>,
  use: (thing: Thing) => Promise<Result>,
): Promise<Result> {
  const thing = await starting;
  let stopping: Promise<unknown> | undefined;
  const stop = (): Promise<unknown> => (stopping ??= thing.stop().finally(() => stops.delete(stop)));
  stops.add(stop);
  try {
    return await use(thing);
  } finally {
    await stop();
  }
}

/** For an interrupted benchmark: Postgres would outlive it. */
export async function stopEverything(): Promise<void> {
  for (const stop of [...stops].reverse()) await stop().catch(console.error);
}
