export interface Stoppable {
  stop(): Promise<unknown>;
}

const running = new Set<Stoppable>();

/** Lends something that was started, and stops it afterwards. */
export async function using<Thing extends Stoppable, Result>(
  starting: Promise<Thing>,
  use: (thing: Thing) => Promise<Result>,
): Promise<Result> {
  const thing = await starting;
  running.add(thing);
  try {
    return await use(thing);
  } finally {
    if (running.delete(thing)) await thing.stop();
  }
}

/** For an interrupted benchmark: Postgres would outlive it. */
export async function stopEverything(): Promise<void> {
  for (const thing of [...running].reverse()) {
    if (running.delete(thing)) await thing.stop().catch(console.error);
  }
}
