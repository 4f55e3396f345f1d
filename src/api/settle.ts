import { Unavailable } from '../model/api/errors.js';
import type { ApiContext } from './context.js';

export const MOST_WAIT_SECONDS = 10;

/** Whether everything acknowledged so far reached SQL within the time. */
export async function settlesWithin(context: ApiContext, seconds: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, seconds * 1000, false);
  });
  const settled = context.settle().then(
    () => true,
    () => false,
  );
  return Promise.race([settled, timeout]).finally(() => clearTimeout(timer));
}

/** For answers that a pipeline acts on: none is better than an outdated one. */
export async function requireSettled(context: ApiContext): Promise<void> {
  // Fails at once, and not after the wait, when the database is down.
  await context.database.query('SELECT 1');
  if (await settlesWithin(context, MOST_WAIT_SECONDS)) return;
  throw new Unavailable(
    'runspan has not yet stored all it has received, so the answer could be out of date; try again',
  );
}
