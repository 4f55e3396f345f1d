import type { Sql } from '../database.js';

export interface TargetKey {
  kind: 'pipeline' | 'asset';
  name: string;
  environment: string;
}

export interface TargetState {
  /** When the pipeline last began, or the asset was last loaded. */
  lastAt: Date | null;
  /** Null until the target has been registered. */
  rule: string | null;
  watchedSince: Date | null;
  ruleChangedAt: Date | null;
  alertedAt: Date | null;
}

function columns(targets: readonly TargetKey[]): string[][] {
  return [targets.map((t) => t.kind), targets.map((t) => t.name), targets.map((t) => t.environment)];
}

export function readCatalogue(sql: Sql, kind: TargetKey['kind']): Promise<TargetKey[]> {
  return sql.query('SELECT kind, name, environment FROM runspan.summaries WHERE kind = $1', [kind]);
}

/**
 * One state for each target, in order. Times after `latest` are passed over: one run from a wrong clock must not
 * silence a rule for years. Summaries answer for runs that retention has deleted.
 */
export function readTargetStates(sql: Sql, targets: readonly TargetKey[], latest: Date): Promise<TargetState[]> {
  return sql.query(
    `SELECT t.rule, t.watched_since AS "watchedSince", t.rule_changed_at AS "ruleChangedAt", t.alerted_at AS "alertedAt",
       CASE wanted.kind WHEN 'pipeline' THEN coalesce(
         (SELECT started_at FROM runspan.runs
          WHERE pipeline = wanted.name AND environment = wanted.environment AND started_at <= $4 AND status <> 'PENDING'
          ORDER BY started_at DESC LIMIT 1),
         (SELECT summed.at WHERE summed.at <= $4)
       ) ELSE coalesce(
         (SELECT n.finished_at FROM runspan.nodes n
          WHERE n.kind = 'asset' AND n.name = wanted.name AND n.environment = wanted.environment AND n.finished_at <= $4
            AND n.status = 'SUCCESS' AND (SELECT status FROM runspan.runs WHERE id = n.run) <> 'SKIPPED'
          ORDER BY n.finished_at DESC LIMIT 1),
         (SELECT summed.at WHERE summed.at <= $4
            AND NOT EXISTS (SELECT FROM runspan.runs WHERE run_id = s.summary #>> '{latest,success,1}' COLLATE "C"))
       ) END AS "lastAt"
     FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS wanted(kind, name, environment, place)
     LEFT JOIN runspan.alert_targets t USING (kind, name, environment)
     LEFT JOIN runspan.summaries s
       ON (s.kind, s.environment, s.owner, s.name) = (wanted.kind, wanted.environment, '', wanted.name),
     LATERAL (
       SELECT to_timestamp(
         (s.summary -> 'latest' -> (CASE wanted.kind WHEN 'pipeline' THEN 'status' ELSE 'success' END) ->> 0)::float8 / 1e6
       ) AS at
     ) AS summed
     ORDER BY wanted.place`,
    [...columns(targets), latest],
  );
}

export async function registerTargets(
  sql: Sql,
  targets: readonly (TargetKey & { rule: string })[],
  time: Date,
): Promise<void> {
  await sql.query(
    `INSERT INTO runspan.alert_targets (kind, name, environment, rule, watched_since)
     SELECT *, $5::timestamptz FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
     ON CONFLICT (kind, name, environment) DO UPDATE SET rule = excluded.rule, rule_changed_at = $5`,
    [...columns(targets), targets.map((target) => target.rule), time],
  );
}

export async function markAlerted(sql: Sql, target: TargetKey, time: Date | null): Promise<void> {
  await sql.query('UPDATE runspan.alert_targets SET alerted_at = $4 WHERE (kind, name, environment) = ($1, $2, $3)', [
    target.kind,
    target.name,
    target.environment,
    time,
  ]);
}
