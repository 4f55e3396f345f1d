import type { TimelineBar } from '../../contract/pipelines.js';
import { chunked } from '../../lib/collections.js';
import { type PipelineKey, pipelineId } from '../../model/catalogue.js';
import type { Sql } from '../database.js';
import { type Fragment, select, sql } from './query.js';
import { keysAsRows, latestOfKey } from './runs.js';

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
/** A run a minute for a week. */
const MOST_RUNS = 10_080;
/** So many runs on either side of the period are looked at, for those that reach into it. */
const NEIGHBOURS = 50;

const IS_UNFINISHED: Fragment = sql`status IN ('PENDING', 'RUNNING')`;
const MEETS_SCHEDULE: Fragment = sql`status <> 'PENDING' AND backfill_id IS NULL`;
const ENDED_AT: Fragment = sql`CASE WHEN ${IS_UNFINISHED} THEN 'infinity' ELSE greatest(finished_at, started_at) END`;
const OF_KEY: Fragment = sql`pipeline = ANY (ARRAY[key.pipeline]) AND environment = key.environment AND project = key.project`;

/** By `pipelineId`: 0 for a pipeline that had a run go wrong or was found late in the period, and 1 for any other that was at work. */
export async function rankPipelines(
  database: Sql,
  keys: readonly PipelineKey[],
  { since, until }: Period,
): Promise<Map<string, number>> {
  const latest = (condition: Fragment): Fragment => sql`(
    SELECT ${ENDED_AT} >= ${since} FROM ${latestOfKey(sql`${condition} AND started_at < ${until}`)} AS latest)`;
  const rows = await select<PipelineKey & { rank: number | null }>(
    database,
    sql`SELECT key.*, CASE
        WHEN (key.project, key.pipeline, key.environment) IN (
          SELECT project, pipeline, environment FROM runspan.incidents
          WHERE kind = 'missed' AND opened_at < ${until}
            AND (resolution IS NULL OR resolution IN ('success', 'person') AND resolved_at > ${since})) THEN 0
        WHEN ${latest(sql`status = 'FAILED'`)} OR ${latest(sql`status = 'LOST'`)} OR ${latest(sql`status = 'CANCELLED'`)} THEN 0
        WHEN ${latest(sql`true`)} THEN 1
      END AS rank FROM ${keysAsRows(keys)} AS key`,
  );
  return new Map(rows.flatMap((row) => (row.rank === null ? [] : [[pipelineId(row), row.rank]])));
}

/** One for each key, in order. Reading the two halves side by side saves a third of the wait for a long period. */
export async function readActivity(
  database: Sql,
  keys: readonly TimelineKey[],
  period: Period,
): Promise<PipelineActivity[]> {
  const halves = [...chunked(keys, Math.ceil(keys.length / 2))];
  return (await Promise.all(halves.map((half) => selectActivity(database, half, period)))).flat();
}

function selectActivity(
  database: Sql,
  keys: readonly TimelineKey[],
  { since, until }: Period,
): Promise<PipelineActivity[]> {
  const columns = sql`run_id, status, queued_at, started_at, finished_at, backfill_id`;
  const newest = (condition: Fragment, limit: number): Fragment =>
    sql`(SELECT ${columns} FROM ${latestOfKey(condition, limit)} AS found)`;
  const following = (condition: Fragment, limit: number): Fragment => sql`(
    SELECT ${columns} FROM runspan.runs WHERE ${OF_KEY} AND started_at >= ${until} AND ${condition}
    ORDER BY pipeline, started_at LIMIT ${limit})`;
  const leastPause = sql`(${keys.map((key) => key.leastPauseMs ?? null)}::float8[])[key.place]`;
  const slotSeconds = (Date.parse(until) - Date.parse(since)) / 1000 / SLOTS;
  const iso = (time: Fragment): Fragment => sql`to_char(${time} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
  return select(
    database,
    sql`SELECT bars, pauses, cut_at
      FROM ${keysAsRows(keys)} AS key, LATERAL (
        WITH within AS ${newest(sql`started_at >= ${since} AND started_at < ${until}`, MOST_RUNS)}, around AS (
          ${newest(sql`started_at < ${since}`, NEIGHBOURS)}
          UNION ${newest(sql`started_at < ${since} AND status = 'RUNNING'`, NEIGHBOURS)}
          UNION ${newest(sql`started_at < ${since} AND status = 'PENDING'`, NEIGHBOURS)}
          UNION ${following(sql`true`, NEIGHBOURS)}
        ), grouped AS (
          SELECT max(run_id) AS run_id, count(*) AS runs, status,
            ${iso(sql`min(queued_at)`)} AS queued_at, ${iso(sql`min(started_at)`)} AS started_at,
            ${iso(sql`nullif(max(${ENDED_AT}), 'infinity')`)} AS finished_at
          FROM (
            TABLE within UNION ALL SELECT * FROM around WHERE ${ENDED_AT} >= ${since} AND least(queued_at, started_at) < ${until}
          ) AS shown
          GROUP BY date_bin(make_interval(secs => ${slotSeconds}), started_at, 'epoch'), status
        ), cut AS (
          SELECT min(started_at) AS at FROM within HAVING count(*) = ${MOST_RUNS}
        ), starts AS (
          SELECT lag(at) OVER (ORDER BY at) AS previous, at FROM (
            SELECT floor(date_part('epoch', started_at) * 1000)::bigint AS at FROM (
              SELECT * FROM within WHERE ${MEETS_SCHEDULE}
              UNION ALL ${newest(sql`started_at < ${since} AND ${MEETS_SCHEDULE} AND NOT EXISTS (TABLE cut)`, 1)}
              UNION ALL ${following(MEETS_SCHEDULE, 1)}
            ) AS counted WHERE ${leastPause} IS NOT NULL
          ) AS times
        )
        SELECT (SELECT coalesce(json_agg(grouped ORDER BY started_at), '[]') FROM grouped) AS bars,
          (SELECT coalesce(json_agg(ARRAY[previous, at] ORDER BY at), '[]') FROM starts WHERE at - previous > ${leastPause}) AS pauses,
          (TABLE cut) AS cut_at
      ) AS activity ORDER BY key.place`,
  );
}
