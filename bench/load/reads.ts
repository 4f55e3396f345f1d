import { readFileSync } from 'node:fs';
import type pg from 'pg';
import { globSync } from 'tinyglobby';
import { packageFile } from '../../src/lib/package-file.js';

/** By name. Each takes the number of its turn, so that it need not read the same rows every time. */
export type Reads = Record<string, (turn: number) => Promise<unknown>>;

type Example = Record<string, string>;

interface OpenApi {
  servers?: { url: string }[];
  paths: Record<string, { get?: { parameters?: { name: string; in: string; required?: boolean }[] } }>;
}

interface Dashboard {
  title: string;
  panels: { title: string; targets: { refId: string; rawSql?: string }[] }[];
}

/** The tests' stand-in for Grafana. It has no types, so a static import would fail the strict check. */
interface Grafana {
  expandSql(text: string, values: object): string;
  openVariables(dashboard: Dashboard, query: unknown, given: Example): Promise<{ values: object }>;
}

const EXAMPLES = 50;
/** These refuse to be asked with no filter. */
const ONLY_FILTERED = ['/records/runs'];
/** Timed as well as each route's plainest form. */
const FILTERED = [
  '/runs?status=failed',
  '/runs?pipeline={pipeline}',
  '/runs?project=no_such_project',
  '/runs?partition=no_such_partition',
  '/runs?stage=load_orders',
  '/runs?stage=no_such_step',
  '/runs?search=ingest',
  '/runs?search=no_such_text',
  '/runs?owner=no_such_owner',
  '/runs?owner={owner}',
  '/runs?owner={owner}&environment={environment}',
  '/runs?owner={owner}&tag=no_such_tag',
  '/runs?tag=no_such_tag&environment={environment}',
  '/runs?backfill=no_such_backfill',
  '/timeline?hours=168',
  '/timeline?hours=720',
  '/incidents?state=all',
  '/incidents?state=resolved&pipeline={pipeline}',
  '/assets?owner=no_such_owner',
  '/assets/{asset}/lineage?environment={environment}&depth=2',
  '/dashboard?pipeline={pipeline}',
  '/records?status=failed',
  '/records?unfinished=true',
  '/records/runs?status=failed',
  '/records?completed=receive&not_completed=post_to_ledger',
];

/** Parameters that name real things: recent runs, which have logs and an earlier success to compare with. */
export async function findExamples(client: pg.Client): Promise<Example[]> {
  const { rows } = await client.query<Example>(
    `SELECT run_id AS run, pipeline, r.environment, coalesce(input_checksum, 'unseen') AS checksum, asset.name AS asset,
       'asset:' || asset.name AS node, left(run_id, 4) AS q,
       (SELECT min(id) FROM runspan.incidents)::text AS id,
       (SELECT owners[1] FROM runspan.runs WHERE owners IS NOT NULL LIMIT 1) AS owner
     FROM runspan.runs r, LATERAL (SELECT name FROM runspan.nodes WHERE run = r.id AND kind = 'asset' AND partition_key IS NULL LIMIT 1) AS asset
     WHERE started_at > now() - interval '2 days' AND status IN ('SUCCESS', 'FAILED') AND EXISTS (
       SELECT FROM runspan.runs e
       WHERE (e.project, e.pipeline, e.environment, e.status) = (r.project, r.pipeline, r.environment, 'SUCCESS')
         AND e.started_at < r.started_at)
     ORDER BY md5(pipeline || started_at), run_id LIMIT ${EXAMPLES}`,
  );
  if (rows.length === 0) throw new Error('The demo has no recent run with an asset');
  return rows;
}

/** Every GET route in the server's OpenAPI document. */
export async function apiReads(webUrl: string, examples: readonly Example[]): Promise<Reads> {
  const base = `${webUrl}/api/v1`;
  const { paths } = (await (await fetch(`${base}/openapi.json`)).json()) as OpenApi;
  const routes = Object.entries(paths).flatMap(([path, { get }]) => {
    const route = path.replace('/api/v1', '');
    if (!get || ONLY_FILTERED.includes(route)) return [];
    const needed = (get.parameters ?? []).filter(
      ({ name, required, in: place }) =>
        place === 'query' &&
        (required || (name === 'environment' && /\{asset\}|\{pipeline\}|watermark|processed/.test(path))),
    );
    const query = needed.map(({ name }) => `${name}={${name}}`).join('&');
    return [route + (query && `?${query}`)];
  });

  async function read(route: string, turn: number): Promise<void> {
    const url = route.replace(/\{(\w+)\}/g, (_, name) => {
      const value = examples[turn % examples.length]?.[name];
      if (value === undefined) throw new Error(`The benchmark has no example of "${name}" for ${route}`);
      return encodeURIComponent(value);
    });
    const reply = await fetch(base + url);
    const text = await reply.text();
    if (!reply.ok) throw new Error(`GET ${url} got ${reply.status}: ${text}`);
  }
  return Object.fromEntries([...routes, ...FILTERED].map((route) => [`\`${route}\``, (turn) => read(route, turn)]));
}

/** Every SQL query of the Grafana dashboards, with the variables that they open with. */
export async function dashboardReads(client: pg.Client, [example]: readonly Example[]): Promise<Reads> {
  const query = (config: pg.QueryArrayConfig): Promise<pg.QueryArrayResult> => client.query(config);
  const { expandSql, openVariables }: Grafana = await import(packageFile('test/deploy/grafana.ts'));
  const reads: Reads = {};
  for (const file of globSync('*.json', { cwd: packageFile('deploy/grafana/dashboards'), absolute: true }).sort()) {
    const dashboard: Dashboard = JSON.parse(readFileSync(file, 'utf8'));
    const given = { run: example?.run as string };
    const { values } = await openVariables(dashboard, query, given);
    const { title, panels } = dashboard;
    reads[`${title}, its variables`] = () => openVariables(dashboard, query, given);
    for (const panel of panels) {
      for (const { refId, rawSql } of panel.targets) {
        if (rawSql) reads[`${title}, ${panel.title} (${refId})`] = () => client.query(expandSql(rawSql, values));
      }
    }
  }
  return reads;
}
