import { type Fragment, sql } from './query.js';

/** Every `(pipeline, environment)` that has a run. It hops along the index, reading none of their history. */
export function pipelineKeys(pipeline?: string): Fragment {
  const first = pipeline === undefined ? sql`true` : sql`pipeline = ${pipeline}`;
  const following =
    pipeline === undefined
      ? sql`(pipeline, environment) > (hop.pipeline, hop.environment)`
      : sql`pipeline = ${pipeline} AND environment > hop.environment`;
  return sql`(
    WITH RECURSIVE hop AS (
      (SELECT pipeline, environment FROM runspan.runs WHERE ${first} ORDER BY pipeline, environment LIMIT 1)
      UNION ALL
      SELECT following.* FROM hop, LATERAL (
        SELECT pipeline, environment FROM runspan.runs WHERE ${following} ORDER BY pipeline, environment LIMIT 1
      ) AS following
    )
    SELECT * FROM hop
  )`;
}

/**
 * The newest matching runs of the pipeline in the enclosing query's row `key`.
 *
 * Given a plain `pipeline =`, the planner may walk all runs by start time in the hope of meeting this pipeline's soon,
 * and for a retired pipeline reads them all. `= ANY` keeps `pipeline` in the order, which only its own indexes give.
 */
export function newestOfKey(condition: Fragment, limit: number): Fragment {
  return sql`LATERAL (
    SELECT runs.* FROM runspan.runs
    WHERE runs.pipeline = ANY (ARRAY[key.pipeline]) AND runs.environment = key.environment AND ${condition}
    ORDER BY runs.pipeline DESC, runs.started_at DESC, runs.run_id DESC LIMIT ${limit}
  )`;
}
