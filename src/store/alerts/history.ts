import type { Sql } from '../database.js';
import type { RunRow } from './runs.js';

export interface Measured {
  at: Date;
  duration: number | null;
  rows: number | null;
}

/** Over two weeks of an hourly pipeline, which is what it takes to see a weekly pattern. */
const HISTORY_LENGTH = 400;

/** The pipeline's successes before this run, newest first. */
export function readPipelineHistory(sql: Sql, run: RunRow): Promise<Measured[]> {
  return sql.query(
    `SELECT started_at AS at, extract(epoch FROM finished_at - started_at) AS duration, total_rows AS rows
     FROM runspan.runs WHERE pipeline = $1 AND environment = $2 AND started_at < $3 AND status = 'SUCCESS'
     ORDER BY started_at DESC LIMIT ${HISTORY_LENGTH}`,
    [run.pipeline, run.environment, run.startedAt],
  );
}

/** The asset's successful loads before this run, newest first. */
export function readAssetHistory(sql: Sql, asset: string, run: RunRow): Promise<Measured[]> {
  return sql.query(
    `SELECT finished_at AS at, duration, (stats ->> 'rows_written')::float8 AS rows FROM runspan.nodes
     WHERE kind = 'asset' AND name = $1 AND environment = $2 AND finished_at <= $3 AND run <> $4 AND status = 'SUCCESS'
     ORDER BY finished_at DESC LIMIT ${HISTORY_LENGTH}`,
    [asset, run.environment, run.lastActiveAt, run.id],
  );
}

export interface CataloguedAsset {
  name: string;
  environment: string;
  pipeline: string | null;
  inputs: string[] | null;
}

export function readLineage(sql: Sql): Promise<CataloguedAsset[]> {
  return sql.query(
    `SELECT name, environment, summary #>> '{latest,pipeline,1}' AS pipeline, summary #> '{latest,inputs,1}' AS inputs
     FROM runspan.summaries WHERE kind = 'asset' ORDER BY name`,
  );
}
