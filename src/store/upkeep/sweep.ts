import type { Database, Transaction } from '../database.js';

/** One kind of expiry: which rows of a table are due, and what to do about them. */
export interface Duty<Id> {
  /** Its primary key is `id`. */
  table: string;
  /** A condition on the table's row, `candidate`, in which `$1` is the cutoff time. */
  due: string;
  /** Does a bounded amount of work. Says whether it did any, in which case the same rows are looked at again. */
  expire(transaction: Transaction, ids: Id[], cutoff: Date): Promise<boolean>;
}

/** Thrown to end a pass early: runspan is stopping, or another replica is at the same work. */
export class Yielded extends Error {}

const ROWS_SCANNED = 2000;
const ROWS_EXPIRED = 200;

/** A transaction of upkeep. Only one runs at a time among all replicas. */
export function step<Result>(
  database: Database,
  signal: AbortSignal | undefined,
  work: (transaction: Transaction) => Promise<Result>,
): Promise<Result> {
  return database.transaction(async (transaction) => {
    const locked = await transaction.query(`SELECT WHERE pg_try_advisory_xact_lock(hashtext('runspan upkeep'))`);
    if (locked.length === 0 || signal?.aborted) throw new Yielded();
    return work(transaction);
  });
}

/**
 * Walks a table along its primary key, a short transaction at a time. An index on age would spare the walk, but every
 * write of a span would pay for it.
 */
export async function sweep<Id>(database: Database, duty: Duty<Id>, cutoff: Date, signal?: AbortSignal): Promise<void> {
  let from: Id | undefined;
  for (let finished = false; !finished; ) {
    const next = await step(database, signal, async (transaction) => {
      const page = await transaction.query<{ id: Id; due: boolean }>(
        `SELECT id, (${duty.due}) AS due FROM ${duty.table} candidate
         ${from === undefined ? '' : 'WHERE id >= $2'} ORDER BY id LIMIT ${ROWS_SCANNED}`,
        from === undefined ? [cutoff] : [cutoff, from],
      );
      const ids = page.flatMap(({ id, due }) => (due ? [id] : [])).slice(0, ROWS_EXPIRED);
      if (ids.length > 0 && (await duty.expire(transaction, ids, cutoff))) return ids[0];
      return page[ROWS_SCANNED - 1]?.id;
    });
    from = next;
    finished = next === undefined;
  }
}
