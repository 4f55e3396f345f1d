import type { Sql } from '../database.js';
import { select, sql } from './query.js';

/** Whether there are several live replicas, and one has yet to say that it has tracked all it accepted by `time`. */
export async function anyReplicaBehind(database: Sql, time: Date): Promise<boolean> {
  const [replicas] = await select<{ behind: boolean }>(
    database,
    sql`SELECT count(*) > 1 AND min(tracked_until) < ${time} AS behind FROM runspan.replicas
      WHERE seen_at > ${new Date()}::timestamptz - interval '6 seconds'`,
  );
  return replicas?.behind ?? false;
}
