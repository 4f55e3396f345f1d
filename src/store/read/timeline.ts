import type { TimelineBar } from '../../contract/pipelines.js';
import { chunked } from '../../lib/collections.js';
import { type PipelineKey, pipelineId } from '../../model/catalogue.js';
import { CUT_SHORT } from '../../model/status.js';
import type { Sql } from '../database.js';
import { type Fragment, join, select, sql } from './query.js';
import { isAmong, keysAsRows, latestOfKey } from './runs.js';

export interface Period {
  since: string;
  until: string;
}

interface TimelineKey extends PipelineKey {
  /** A pipeline without it gets no pauses. */
  leastPauseMs?: number;
}

export interface PipelineActivity {
  bars: TimelineBar[];
  /** From each start that a schedule counts to the next, in milliseconds, where that is longer than was asked for. */
  pauses: [from: number, to: number][];
  cut_at: string | null;
}

const SLOTS = 120;
/** A little more than a run a minute for a week. */
const MOST_RUNS = 11_000;

const LIFETIME: Fragment = sql`runspan.run_lifetime(queued_at, started_at, finished_at, status)`;
const MEETS_SCHEDULE: Fragment = sql`status <> 'PENDING' AND backfill_id IS NULL`;
const OF_KEY: Fragment = sql`pipeline = ANY (ARRAY[key.pipeline]) AND environment = key.environment AND project = key.project`;

function startsIn({ since, until }: Period): Fragment {
  return sql`started_at >= ${since} AND started_at < ${until}`;
}

/** The pipelines' runs that started outside the period, and were queued or at work in it. */
function reachingInto({ since, until }: Period, keys: readonly PipelineKey[]): Fragment {
  // OFFSET keeps the planner from reading each pipeline's whole history instead.
  return sql`SELECT * FROM (
      SELECT project, pipeline, environment, run_id, status, queued_at, started_at, finished_at, backfill_id
      FROM runspan.runs WHERE ${LIFETIME} @> ${since}::timestamptz AND started_at < ${since}
        OR ${LIFETIME} @> ${until}::timestamptz AND started_at >= ${until} AND queued_at < ${until} OFFSET 0
    ) AS runs WHERE ${isAmong(sql`runs`, keys)}`;
}

/** By `pipelineId`: 0 for a pipeline that had a run go wrong or was found late in the period, and 1 for any other that was at work. */
export async function rankPipelines(
  database: Sql,
  keys: readonly PipelineKey[],
  period: Period,
): Promise<Map<string, number>> {
  const hasRun = (condition: Fragment): Fragment => sql`(
    (key.project, key.pipeline, key.environment) IN (SELECT project, pipeline, environment FROM reaching WHERE ${condition})
    OR (SELECT true FROM ${latestOfKey(sql`${condition} AND ${startsIn(period)}`)} AS latest))`;
  // An index gives one status in order, so each status is read apart.
  const troubles = CUT_SHORT.map((status) => hasRun(sql`status = ${status}`));
  const rows = await select<PipelineKey & { rank: number | null }>(
    database,
    sql`WITH reaching AS MATERIALIZED (${reachingInto(period, keys)})
      SELECT key.*, CASE
        WHEN (key.project, key.pipeline, key.environment) IN (
          SELECT project, pipeline, environment FROM runspan.incidents
          WHERE kind = 'missed' AND opened_at < ${period.until}
            AND (resolution IS NULL OR resolution IN ('success', 'person') AND resolved_at > ${period.since})) THEN 0
        WHEN ${join(troubles, ' OR ')} THEN 0
        WHEN ${hasRun(sql`true`)} THEN 1
      END AS rank FROM ${keysAsRows(keys)} AS key`,
  );
  return new Map(rows.flatMap((row) => (row.rank === null ? [] : [[pipelineId(row), row.rank]])));
}

/** One for each key, in order. On a server, reading two halves side by side saves a third of the wait for a long period. */
export async function readActivity(
  database: Sql,
  keys: readonly TimelineKey[],
  period: Period,
): Promise<PipelineActivity[]> {
  const halves = [...chunked(keys, Math.ceil(keys.length / 2))];
  return (await Promise.all(halves.map((half) => selectActivity(database, half, period)))).flat();
}

function selectActivity(database: Sql, keys: readonly TimelineKey[], period: Period): Promise<PipelineActivity[]> {
  const { since, until } = period;
  const columns = sql`run_id, status, queued_at, started_at, finished_at, backfill_id`;
  const newest = (condition: Fragment, limit: number): Fragment =>
    sql`(SELECT ${columns} FROM ${latestOfKey(condition, limit)} AS found)`;
  const leastPause = sql`(${keys.map((key) => key.leastPauseMs ?? null)}::float8[])[key.place]`;
  const slotSeconds = (Date.parse(until) - Date.parse(since)) / 1000 / SLOTS;
  const iso = (time: Fragment): Fragment => sql`to_char(${time} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
  return select(
    database,
    sql`WITH reaching AS MATERIALIZED (${reachingInto(period, keys)})
      SELECT bars, pauses, cut_at
      FROM ${keysAsRows(keys)} AS key, LATERAL (
        WITH within AS ${newest(startsIn(period), MOST_RUNS)}, grouped AS (
          SELECT max(run_id) AS run_id, count(*) AS runs, status, ${iso(sql`min(queued_at)`)} AS queued_at,
            ${iso(sql`min(started_at)`)} AS started_at, ${iso(sql`max(started_at)`)} AS last_started_at,
            ${iso(sql`max(upper(${LIFETIME}))`)} AS finished_at
          FROM (TABLE within UNION ALL SELECT ${columns} FROM reaching WHERE ${OF_KEY}) AS shown
          GROUP BY date_bin(make_interval(secs => ${slotSeconds}), started_at, 'epoch'), status
        ), cut AS (
          SELECT min(started_at) AS at FROM within HAVING count(*) = ${MOST_RUNS}
        ), starts AS (
          SELECT lag(at) OVER (ORDER BY at) AS previous, at FROM (
            SELECT floor(date_part('epoch', started_at) * 1000)::bigint AS at FROM (
              SELECT * FROM within WHERE ${MEETS_SCHEDULE}
              UNION ALL ${newest(sql`started_at < ${since} AND ${MEETS_SCHEDULE} AND NOT EXISTS (TABLE cut)`, 1)}
              UNION ALL (
                SELECT ${columns} FROM runspan.runs WHERE ${OF_KEY} AND started_at >= ${until} AND ${MEETS_SCHEDULE}
                ORDER BY pipeline, started_at LIMIT 1)
            ) AS counted WHERE ${leastPause} IS NOT NULL
          ) AS times
        )
        SELECT (SELECT coalesce(json_agg(grouped ORDER BY started_at), '[]') FROM grouped) AS bars,
          (SELECT coalesce(json_agg(ARRAY[previous, at] ORDER BY at), '[]') FROM starts WHERE at - previous > ${leastPause}) AS pauses,
          (TABLE cut) AS cut_at
      ) AS activity ORDER BY key.place`,
  );
}
