import type { Findings, Sender, Unattached } from '../../model/api/doctor.js';
import type { Sql } from '../database.js';
import { select, sql } from './query.js';

/** Who has sent what, and what of it found no run. */
export async function readArrivals(database: Sql): Promise<Pick<Findings, 'has_runs' | 'senders' | 'unattached'>> {
  const [[totals], senders, groups] = await Promise.all([
    select<{ has_runs: boolean; unattached: number }>(
      database,
      sql`SELECT EXISTS (SELECT FROM runspan.runs) AS has_runs,
        (SELECT sum(unattached_count) FROM runspan.fact_groups WHERE unattached_count > 0) AS unattached`,
    ),
    select<Sender>(
      database,
      sql`SELECT signal, service, scope, nullif(convention, '') AS convention, count, heard_at, last_problem
        FROM runspan.senders ORDER BY convention = '', heard_at DESC, service, scope LIMIT 200`,
    ),
    select<Unattached['groups'][number]>(
      database,
      sql`SELECT unattached_count AS count, heard_at, coalesce(unattached, '[]') AS items,
          (SELECT replace(trace_id::text, '-', '') FROM runspan.traces WHERE group_id = fact_groups.id LIMIT 1) AS trace_id
        FROM runspan.fact_groups WHERE unattached_count > 0 ORDER BY heard_at DESC LIMIT 20`,
    ),
  ]);
  return { has_runs: totals?.has_runs ?? false, senders, unattached: { count: totals?.unattached ?? 0, groups } };
}
