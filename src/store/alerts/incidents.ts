import type { Sql } from '../database.js';

export interface Incident {
  pipeline: string;
  environment: string;
  cause: 'failure' | 'lost' | 'missed';
  /** Only a success after this ends it. */
  at: Date;
  runId: string | null;
}

export function readIncidents(sql: Sql, pipelines: readonly string[]): Promise<Incident[]> {
  return sql.query(
    `SELECT pipeline, environment, cause, at, run_id AS "runId" FROM runspan.alert_incidents
     WHERE pipeline = ANY ($1::text[])`,
    [pipelines],
  );
}

/** Returns the incident as it now stands. A missed run does not displace a failure as its cause. */
export async function openIncident(sql: Sql, incident: Incident): Promise<Incident> {
  const [stored] = await sql.query<Incident>(
    `INSERT INTO runspan.alert_incidents AS open (pipeline, environment, cause, at, run_id) VALUES ($1, $2, $3, $4, $5)
     ON CONFLICT (pipeline, environment) DO UPDATE SET
       cause = CASE WHEN excluded.cause = 'missed' THEN open.cause ELSE excluded.cause END,
       run_id = CASE WHEN excluded.at >= open.at THEN excluded.run_id ELSE open.run_id END,
       at = greatest(open.at, excluded.at)
     RETURNING pipeline, environment, cause, at, run_id AS "runId"`,
    [incident.pipeline, incident.environment, incident.cause, incident.at, incident.runId],
  );
  return stored ?? incident;
}

export async function closeIncident(sql: Sql, incident: Incident): Promise<void> {
  await sql.query('DELETE FROM runspan.alert_incidents WHERE pipeline = $1 AND environment = $2', [
    incident.pipeline,
    incident.environment,
  ]);
}
