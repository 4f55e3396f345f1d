import type { Status } from '../../model/status.js';
import type { KeyedSummary, SummaryKind } from '../../model/summary.js';
import type { Sql } from '../database.js';

export interface PipelineStanding {
  pipeline: string;
  environment: string;
  active: number;
  oldestActiveSeconds: number | null;
  lastStatus: Status | null;
  /** Seconds since the Unix epoch. */
  lastFinishedAt: number | null;
  lastSeconds: number | null;
  lastRows: number | null;
  lastSuccessAt: number | null;
}

/** The summaries heard from since `since`, oldest first, so that a cap always keeps the same ones. */
export async function liveSummaries(sql: Sql, kind: SummaryKind, since: Date): Promise<KeyedSummary[]> {
  return sql.query(
    `SELECT kind, environment, owner, name, summary FROM runspan.summaries WHERE kind = $1 AND heard_at >= $2
     ORDER BY created_at, environment COLLATE "C", owner COLLATE "C", name COLLATE "C"`,
    [kind, since],
  );
}

/** Read from the runs themselves, since an inferred verdict can be taken back and a summary cannot. */
export function pipelineStandings(sql: Sql, since: Date): Promise<PipelineStanding[]> {
  return sql.query(
    `SELECT s.name AS pipeline, s.environment, active.count AS active,
       greatest(extract(epoch FROM now() - active.since), 0)::float8 AS "oldestActiveSeconds",
       latest.status AS "lastStatus", extract(epoch FROM latest.finished_at)::float8 AS "lastFinishedAt",
       extract(epoch FROM latest.finished_at - latest.started_at)::float8 AS "lastSeconds", latest.total_rows AS "lastRows",
       extract(epoch FROM success.finished_at)::float8 AS "lastSuccessAt"
     FROM runspan.summaries s
     CROSS JOIN LATERAL (
       SELECT count(*), min(started_at) AS since FROM runspan.runs
       WHERE pipeline = s.name AND environment = s.environment AND status IN ('PENDING', 'RUNNING')
     ) AS active
     LEFT JOIN LATERAL (
       SELECT status, started_at, finished_at, total_rows FROM runspan.runs
       WHERE pipeline = s.name AND environment = s.environment AND status NOT IN ('PENDING', 'RUNNING')
         AND s.summary -> 'latest' ? 'status'
       ORDER BY started_at DESC LIMIT 1
     ) AS latest ON true
     LEFT JOIN LATERAL (
       SELECT finished_at FROM runspan.runs
       WHERE pipeline = s.name AND environment = s.environment AND status = 'SUCCESS'
         AND started_at <= to_timestamp((s.summary #>> '{latest,success,0}')::float8 / 1e6 + 1)
       ORDER BY started_at DESC LIMIT 1
     ) AS success ON true
     WHERE s.kind = 'pipeline' AND s.heard_at >= $1`,
    [since],
  );
}

export async function unattachedCount(sql: Sql): Promise<number> {
  const [row] = await sql.query<{ count: number }>(
    'SELECT coalesce(sum(unattached_count), 0) AS count FROM runspan.fact_groups WHERE unattached_count > 0',
  );
  return row?.count ?? 0;
}
