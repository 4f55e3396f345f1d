import { z } from 'zod';
import { textInput, timeInput } from '../../contract/common.js';
import { NotFound } from '../../contract/errors.js';
import type { RunDetailReply } from '../../contract/run-detail.js';
import type { RunReply, RunsQuery } from '../../contract/runs.js';
import type { PipelineKey } from '../../model/catalogue.js';
import { foldMapped } from '../../model/node.js';
import { SELECTION_VARIES } from '../alerts/runs.js';
import type { Sql } from '../database.js';
import type { RunRef } from './find-run.js';
import {
  all,
  contains,
  exactTime,
  type Fragment,
  given,
  join,
  type Keyed,
  type Page,
  raw,
  readCursor,
  select,
  sql,
  toPage,
} from './query.js';

/** Of `pipeline_runs`: what ended the run. */
export const CAUSE: Fragment = sql`CASE WHEN status <> 'SUCCESS' THEN (
  SELECT coalesce(detail ->> 'cause', error) FROM runspan.runs WHERE run_id = pipeline_runs.run_id) ELSE error END`;

/** Of `pipeline_runs`. */
export const RUN_COLUMNS: Fragment = sql`run_id, source_run_id, pipeline, environment, source, status, status_source,
  status_reason, started_at, finished_at, total_duration, total_steps, total_datasets, total_rows, stats, error,
  input_checksum, triggered_by, trace_id, progress_done, progress_total, project, partition_key, backfill_id, queued_at,
  owners, tags, url, ${CAUSE} AS cause`;

const NEWEST_FIRST: Fragment = sql`ORDER BY started_at DESC, run_id DESC`;
/** A prefix, owner or tag that this many runs have is looked for among the newest runs, and a rarer one by its index. */
const COMMON = 2000;
/** An owner or tag is first looked for among this many of the newest runs. */
const RECENT = 5000;
const CURSOR = z.tuple([timeInput, textInput]);

/** Every pipeline that has a run, as `key`. */
export const PIPELINE_KEYS: Fragment = sql`(SELECT project, name AS pipeline, environment FROM runspan.pipelines) AS key`;

/** The pipelines behind a filter by owner or tag. */
export interface LabelledKeys {
  /** Those that match it. */
  among?: readonly PipelineKey[];
  /** Those whose every run has the owner, or the tag. */
  withOwner?: readonly PipelineKey[];
  withTag?: readonly PipelineKey[];
}

/** A relation of the keys, each with its `place` among them. */
export function keysAsRows(keys: readonly PipelineKey[]): Fragment {
  const lists = (['project', 'pipeline', 'environment'] as const).map(
    (part) => sql`${keys.map((key) => key[part])}::text[]`,
  );
  return sql`(SELECT * FROM unnest(${join(lists)}) WITH ORDINALITY AS listed (project, pipeline, environment, place))`;
}

export function isAmong(row: Fragment, keys: readonly PipelineKey[] = []): Fragment {
  return sql`(${row}.project, ${row}.pipeline, ${row}.environment) IN (
    SELECT project, pipeline, environment FROM ${keysAsRows(keys)} AS keys)`;
}

export function isInScope(
  { project, pipeline, environment }: Partial<PipelineKey>,
  row: Fragment = sql`key`,
): Fragment {
  return all(
    given(project, () => sql`${row}.project = ${project}`),
    given(pipeline, () => sql`${row}.pipeline = ${pipeline}`),
    given(environment, () => sql`${row}.environment = ${environment}`),
  );
}

/**
 * The newest matching runs of the pipeline in the enclosing query's row `key`.
 *
 * Given a plain `pipeline =`, the planner may walk all runs by start time in the hope of meeting this pipeline's soon,
 * and for a retired pipeline reads them all. `= ANY` keeps `pipeline` in the order, which only its own indexes give.
 */
export function newestOfKey(condition: Fragment, limit: number): Fragment {
  return firstOfKey(condition, sql`runs.started_at DESC, runs.run_id DESC`, limit);
}

/** As `newestOfKey`, where any of the runs that began together will do, so that the index alone gives the order. */
export function latestOfKey(condition: Fragment = sql`true`, limit: number = 1): Fragment {
  return firstOfKey(condition, sql`runs.started_at DESC`, limit);
}

function firstOfKey(condition: Fragment, order: Fragment, limit: number): Fragment {
  return sql`LATERAL (
    SELECT runs.* FROM runspan.runs
    WHERE runs.pipeline = ANY (ARRAY[key.pipeline]) AND runs.environment = key.environment AND runs.project = key.project
      AND ${condition}
    ORDER BY runs.pipeline DESC, ${order} LIMIT ${limit}
  )`;
}

type Query = RunsQuery & LabelledKeys;

export async function listRuns(database: Sql, query: Query): Promise<Page<RunReply>> {
  const limit = query.limit + 1;
  const labelled = (query.owner ?? query.tag) === undefined ? undefined : await findLabelled(database, query, limit);
  return toPage(labelled ?? (await selectNewest(database, newestRunIds(query, limit), limit)), query.limit);
}

function selectNewest(database: Sql, branches: Fragment[], limit: number): Promise<Keyed<RunReply>[]> {
  return select(
    database,
    sql`SELECT ${RUN_COLUMNS}, json_build_array(${exactTime(sql`started_at`)}, run_id) AS cursor
      FROM runspan.pipeline_runs WHERE run_id = ANY (ARRAY(
        SELECT run_id FROM (${join(branches, ' UNION ')}) AS found ${NEWEST_FIRST} LIMIT ${limit}
      ))
      ${NEWEST_FIRST}`,
  );
}

function isInPeriod(query: Query): Fragment {
  return all(
    given(query.since, (since) => sql`runs.started_at >= ${since}`),
    given(query.until, (until) => sql`runs.started_at < ${until}`),
    given(
      readCursor(query.cursor, CURSOR),
      ([at, id]) => sql`runs.started_at <= ${at} AND (runs.started_at < ${at} OR runs.run_id < ${id})`,
    ),
  );
}

/** Leaves out the search and the scope, since those can also be used to choose which pipelines are read. */
function matches(query: Query): Fragment {
  return all(
    isInPeriod(query),
    given(
      query.status?.length ? query.status : undefined,
      (statuses) => sql`runs.status IN (${join(statuses.map((status) => sql`${status}`))})`,
    ),
    given(query.backfill, (id) => sql`runs.backfill_id = ${id}`),
    given(query.owner, (owner) => sql`(${owner} = ANY (runs.owners) OR ${isAmong(sql`runs`, query.withOwner)})`),
    given(query.tag, (tag) => sql`(${tag} = ANY (runs.tags) OR ${isAmong(sql`runs`, query.withTag)})`),
    given(
      query.partition,
      (partition) => sql`(runs.partition_key = ${partition} OR runs.id = ANY (ARRAY(
      SELECT run FROM runspan.nodes WHERE partition_key = ${partition} AND kind = 'asset')))`,
    ),
    // A scalar subquery is tried run by run, where EXISTS might be planned as a scan of all nodes.
    given(
      query.stage,
      (stage) =>
        sql`(SELECT true FROM runspan.nodes WHERE run = runs.id AND kind = 'step' AND name = ${stage} LIMIT 1)`,
    ),
  );
}

function newestOf(source: Fragment, match: Fragment, query: Query, limit: number): Fragment {
  const filter = all(match, matches(query), isInScope(query, sql`runs`));
  return sql`(SELECT run_id, started_at FROM ${source} AS runs WHERE ${filter} ${NEWEST_FIRST} LIMIT ${limit})`;
}

/** Each column that a search may be the start of, with the condition that its index serves. */
function idPrefixes(search: string): [column: Fragment, match: Fragment][] {
  return [
    [sql`run_id`, sql`run_id ^@ ${search}`],
    [sql`source_run_id`, sql`source_run_id <> run_id AND source_run_id ^@ ${search}`],
  ];
}

/**
 * The newest runs that match, if the recent runs hold enough of them or the owner or tag is rare. It is tried first,
 * because `newestRunIds` reads a pipeline that never has the label back to its first run.
 */
async function findLabelled(database: Sql, query: Query, limit: number): Promise<Keyed<RunReply>[] | undefined> {
  const isFound = given(query.search, (part) => {
    const ways = [contains(sql`runs.pipeline`, part), ...idPrefixes(part).map(([, match]) => match)];
    return sql`(${join(ways, ' OR ')})`;
  });
  const among = (runs: Fragment): Promise<Keyed<RunReply>[]> =>
    selectNewest(database, [newestOf(runs, all(isFound), query, limit)], limit);
  const recent = await among(
    sql`(SELECT * FROM runspan.runs WHERE ${isInPeriod(query)} ${NEWEST_FIRST} LIMIT ${RECENT})`,
  );
  if (recent.length === limit) return recent;
  const ids =
    (await findRareLabel(database, sql`owners`, query.owner, query.withOwner)) ??
    (await findRareLabel(database, sql`tags`, query.tag, query.withTag));
  // OFFSET keeps the planner from walking all runs by their start instead.
  return ids && among(sql`(SELECT * FROM runspan.runs WHERE id = ANY (${ids}::bigint[]) OFFSET 0)`);
}

/** The ids of the runs that have an owner or tag, by naming it or by being of one of the `keys`. Undefined if it is common. */
async function findRareLabel(
  database: Sql,
  column: Fragment,
  label: string | undefined,
  keys: readonly PipelineKey[] = [],
): Promise<number[] | undefined> {
  if (label === undefined) return undefined;
  // With the limit in sight, the planner would read all runs in the hope of reaching it soon.
  const rows = await select<{ id: number }>(
    database,
    sql`WITH labelled AS MATERIALIZED (
        SELECT found.id FROM ${keysAsRows(keys)} AS key, ${newestOfKey(sql`true`, COMMON)} AS found
        UNION ALL SELECT id FROM runspan.runs WHERE ${column} @> ARRAY[${label}::text] AND NOT ${isAmong(sql`runs`, keys)})
      SELECT id FROM labelled LIMIT ${COMMON}`,
  );
  return rows.length < COMMON ? rows.map(({ id }) => id) : undefined;
}

/** Queries whose results together hold the newest `limit` runs that match. */
function newestRunIds(query: Query, limit: number): Fragment[] {
  const { project, pipeline, environment, stage, search, status = [] } = query;
  // An index gives one status in order, so each status is read apart.
  if (status.length > 1) return [...new Set(status)].flatMap((one) => newestRunIds({ ...query, status: [one] }, limit));
  const newestIn = (source: Fragment, match: Fragment): Fragment => newestOf(source, match, query, limit);
  if ((project ?? pipeline ?? environment ?? stage ?? search) === undefined)
    return [newestIn(sql`runspan.runs`, sql`true`)];

  const condition = matches(query);
  const keyFilter = all(
    isInScope(query),
    given(search, (part) => contains(sql`key.pipeline`, part)),
    given(
      stage,
      (name) => sql`(key.project, key.pipeline, key.environment) IN (
        SELECT project, pipeline, environment FROM runspan.steps WHERE name = ANY (${leavesOf(name)}))`,
    ),
  );
  // The newest n runs come from the n pipelines that ran last, however many pipelines there are.
  const byPipeline = sql`(
    SELECT found.run_id, found.started_at
    FROM (
      SELECT key.* FROM ${PIPELINE_KEYS}, ${newestOfKey(condition, 1)} AS latest WHERE ${keyFilter}
      ${NEWEST_FIRST} LIMIT ${limit}
    ) AS key, ${newestOfKey(condition, limit)} AS found)`;
  if (search === undefined) return [byPipeline];
  // The planner cannot tell a rare prefix from a common one.
  const byPrefix = (column: Fragment, match: Fragment): Fragment => sql`(
    WITH sample AS MATERIALIZED (
      SELECT id, run_id, started_at, project, pipeline, environment, status, partition_key, backfill_id, owners, tags
      FROM runspan.runs WHERE ${match} ORDER BY ${column} LIMIT ${COMMON}
    )
    ${newestIn(sql`sample`, sql`true`)}
    UNION ALL ${newestIn(sql`runspan.runs`, sql`(SELECT count(*) FROM sample) = ${COMMON} AND ${match}`)})`;
  return [byPipeline, ...idPrefixes(search).map(([column, match]) => byPrefix(column, match))];
}

/** The catalogue has a step under its own name, which may be any tail of a path. */
function leavesOf(path: string): string[] {
  return foldMapped(path)
    .split('/')
    .map((_, index, parts) => parts.slice(index).join('/'));
}

async function selectRun<Row>(database: Sql, run: RunRef, columns: Fragment): Promise<Row> {
  const [row] = await select<Row>(
    database,
    sql`SELECT ${columns} FROM runspan.pipeline_runs WHERE run_id = ${run.run_id}`,
  );
  if (!row) throw new NotFound(`no run "${run.run_id}"`);
  return row;
}

export function readRun(database: Sql, run: RunRef): Promise<RunReply> {
  return selectRun(database, run, RUN_COLUMNS);
}

export function readRunInFull(database: Sql, run: RunRef): Promise<Omit<RunDetailReply['run'], 'trace_url'>> {
  const problems = sql`(SELECT detail -> 'problems' FROM runspan.runs WHERE id = ${run.id}) AS problems`;
  return selectRun(database, run, sql`${RUN_COLUMNS}, attributes, exception, ${problems}`);
}

export async function readSelectionVaries(database: Sql, run: RunRef): Promise<boolean> {
  const query = sql`SELECT FROM runspan.runs r WHERE id = ${run.id} AND ${raw(SELECTION_VARIES)}`;
  return (await select(database, query)).length > 0;
}
