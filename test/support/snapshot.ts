import { jsonRows } from './truth.js';

const RELATIONS = [
  'runs',
  'steps',
  'edges',
  'dataset_runs',
  'checks',
  'quality_runs',
  'incremental_state',
  'records',
  'batches',
  'logs',
];

/** Every row of the documented relations and every counter, in a fixed order, for comparing two databases. */
export async function snapshot(sql) {
  const sorted = async (relation) =>
    (await jsonRows(sql, `runspan.${relation}`)).map((row) => JSON.stringify(row)).sort();
  const tables = {};
  for (const name of RELATIONS) tables[name] = await sorted(`pipeline_${name}`);
  const counters = await sql.query(
    `SELECT concat_ws(' ', kind, environment, owner, name, key, round(value::numeric, 3)) AS counter
     FROM runspan.summaries, jsonb_each_text(summary -> 'totals')`,
  );
  const records = await sql.query(
    `SELECT concat_ws(' ', pipeline, stage, status, stages_completed, count) AS counter FROM runspan.record_counts`,
  );
  return { ...tables, counters: [...counters, ...records].map(({ counter }) => counter).sort() };
}
