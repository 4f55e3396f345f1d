import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';

/** What start-up has opened, to be closed in reverse order, also after a start that failed halfway. */
export class Teardown {
  readonly #steps: { name: string; limitMs: number; close(): unknown }[] = [];
  readonly #logger: Logger;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  /** A step that fails or outlasts `limitMs` does not hold up the rest. */
  add(name: string, limitMs: number, close: () => unknown): void {
    this.#steps.unshift({ name, limitMs, close });
  }

  async run(): Promise<void> {
    for (const { name, limitMs, close } of this.#steps.splice(0)) {
      const tooLate = Symbol();
      try {
        const outcome = await Promise.race([close(), sleep(limitMs, tooLate, { ref: false })]);
        if (outcome === tooLate) this.#logger.warn(`Stopped waiting for ${name} to close`);
      } catch (error) {
        this.#logger.error({ err: error }, `Could not close ${name}`);
      }
    }
  }
}
