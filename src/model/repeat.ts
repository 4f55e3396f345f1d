import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from './errors.js';

/**
 * Runs `work` now, and again `everyMs` after each time it ends. A failure is logged when it is new, and tried again.
 * Returns a function that stops the repetition and waits for work in progress.
 */
export function repeat(
  name: string,
  everyMs: number,
  work: () => Promise<unknown>,
  logger: Logger,
): () => Promise<void> {
  const stopping = new AbortController();
  const finished = (async (): Promise<void> => {
    let lastFailure: string | undefined;
    while (!stopping.signal.aborted) {
      try {
        await work();
        lastFailure = undefined;
      } catch (error) {
        if (messageOf(error) !== lastFailure) logger.warn(`${name} failed, and will be retried: ${messageOf(error)}`);
        lastFailure = messageOf(error);
      }
      await sleep(everyMs, undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();
  return () => {
    stopping.abort();
    return finished;
  };
}
