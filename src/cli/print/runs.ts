import type { Run } from '../../model/api/runs.js';
import * as format from './format.js';
import { type Column, table } from './table.js';
import { colors, fancy, plain } from './text.js';

const RANDOM_UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;

/** Commands take a prefix, so a terminal gets the start of an id that is random from its first digit. */
export function shortId(runId: string): string {
  return RANDOM_UUID.test(runId) ? fancy(runId.slice(0, 8), runId) : plain(runId);
}

export function elapsed(run: Run): string | null {
  const soFar = run.status === 'RUNNING' ? Math.max(0, Date.now() - Date.parse(run.started_at)) / 1000 : null;
  return format.duration(run.total_duration ?? soFar);
}

export function runTitle(run: Run): string {
  const name = colors.bold(format.withEnvironment(run.pipeline, run.environment));
  return `${name}  ${format.status(run.status, run.status_source)}  ${colors.dim(plain(run.run_id))}`;
}

const COLUMNS: readonly Column<Run>[] = [
  { title: 'RUN', cell: (run) => shortId(run.run_id) },
  { title: 'PIPELINE', cell: (run) => plain(run.pipeline) },
  { title: 'ENV', cell: (run) => format.text(run.environment) },
  { title: 'STATUS', cell: (run) => format.status(run.status, run.status_source) },
  { title: 'STARTED', cell: (run) => format.time(run.started_at) },
  { title: 'DURATION', cell: elapsed, right: true },
  { title: 'STEPS', cell: (run) => format.count(run.total_steps), right: true },
  { title: 'ROWS', cell: (run) => format.count(run.total_rows), right: true },
  { title: 'ERROR', cell: (run) => format.text(run.error), shrinks: true, paint: colors.red },
];

export function runTable(runs: readonly Run[], without: readonly string[] = []): string[] {
  return table(
    COLUMNS.filter(({ title }) => !without.includes(title)),
    runs,
  );
}
