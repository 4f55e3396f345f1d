import type { Database } from 'lmdb';
import type { Logger } from 'pino';
import { messageOf } from '../model/errors.js';
import { createLogThrottle } from '../model/log-throttle.js';
import { type Entries, earlier, type Position } from './entries.js';
import type { Storage } from './storage.js';

const SAVE_EVERY_MS = 100;
const RETRY_MS = 1000;
// Keeps one commit short when a long backlog is released at once.
const REMOVALS_PER_COMMIT = 5000;

/** Saves cursors and removes the entries that all have passed. What a crash leaves unsaved is delivered again. */
export class Checkpoints {
  readonly #storage: Storage;
  readonly #table: Database<Position, string>;
  readonly #logger: Logger;
  readonly #mayLog = createLogThrottle();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(storage: Storage, logger: Logger) {
    this.#storage = storage;
    this.#table = storage.table('cursors');
    this.#logger = logger;
  }

  saved(): Map<string, Position> {
    return new Map(this.#table.getRange().map(({ key, value }) => [key, value] as const));
  }

  saveSoon(entries: Entries, cursors: () => Map<string, Position>, delayMs = SAVE_EVERY_MS): void {
    if (this.#closed) return;
    this.#timer ??= setTimeout(async () => {
      this.#timer = undefined;
      const againInMs = await this.#save(entries, cursors());
      if (againInMs !== undefined) this.saveSoon(entries, cursors, againInMs);
    }, delayMs);
  }

  async close(entries: Entries, cursors: Map<string, Position>): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#save(entries, cursors);
  }

  /** Returns how soon to run again, if work is left. */
  async #save(entries: Entries, cursors: Map<string, Position>): Promise<number | undefined> {
    let removed = 0;
    try {
      await this.#storage.commit(() => {
        for (const name of this.saved().keys()) if (!cursors.has(name)) void this.#table.remove(name);
        for (const [name, position] of cursors) void this.#table.put(name, position);
        removed = entries.removeBefore([...cursors.values()].reduce(earlier), REMOVALS_PER_COMMIT);
      });
      return removed === REMOVALS_PER_COMMIT ? 0 : undefined;
    } catch (error) {
      if (this.#mayLog('save')) this.#logger.error(`Cannot save the journal's cursors: ${messageOf(error)}`);
      return RETRY_MS;
    }
  }
}
