import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { getJson, runSpans } from '../../support/reporting.js';
import { startServer } from '../../support/server.js';
import { SPANS } from './shop.js';

const docs = readFileSync('docs/sql.md', 'utf8');
let server;
beforeAll(async () => {
  server = await startServer();
  await server.send(SPANS);
  await server.sql(`ALTER DATABASE ${new URL(server.databaseUrl).pathname.slice(1)} SET search_path = runspan`);
});
afterAll(() => server?.stop());

const values = async (query) => (await server.sql(query)).map((row) => Object.values(row).map(String).join(' '));

test("the docs' views and columns are the database's", async () => {
  const documented = docs
    .split(/^## (?=pipeline_)/m)
    .slice(1)
    .flatMap((section) => {
      const cells = section.match(/^\| `[^|]+/gm)!.join('');
      return [...cells.matchAll(/`(\w+)`/g)].map(([, column]) => `${section.split('\n')[0]} ${column}`);
    });
  const actual = await values(`SELECT table_name, column_name FROM information_schema.columns
    JOIN information_schema.views USING (table_schema, table_name)
    WHERE table_schema = 'runspan' AND table_name LIKE 'pipeline\\_%'`);
  expect(documented.sort()).toEqual(actual.sort());
});

test("the docs' examples give the right rows", async () => {
  const [, ...queries] = /```sql\n(.*?);\n```/s.exec(docs)![1].split(';');
  const withOurNames = (query) =>
    query.replace('raw/orders', 'db/orders').replace('{receive}', '{import}').replace('{post_to_ledger}', '{enrich}');
  const results = await Promise.all(queries.map((query) => values(withOurNames(query))));
  expect(results.map((rows) => rows.toSorted())).toEqual([
    ['shop publish disk full shop/day-3'],
    expect.arrayContaining([expect.stringMatching(/ 150 0$/), expect.stringMatching(/ 50 100$/)]),
    ['c', 'd', 'e'],
    ['places/first 1'],
    ['places enrich FAILED 1', 'places enrich RUNNING 1', 'places enrich SUCCESS 2', 'places import SUCCESS 1'],
  ]);
});

// The questions that OpenIngest's users ask of its tables, by the same names.
test.each([
  [
    'SELECT run_id, status, total_datasets, total_rows, total_duration FROM pipeline_runs ORDER BY started_at DESC LIMIT 1',
    ['shop/day-3 FAILED 2 150 10'],
  ],
  [
    `SELECT score, quality.status FROM pipeline_runs JOIN pipeline_quality_runs quality USING (run_id)
     WHERE dataset_name = 'db/orders' ORDER BY started_at`,
    ['100 PASS', '100 PASS', '100 PASS', '0 FAIL'],
  ],
  [
    `SELECT dataset_name, status, rows_loaded, load_strategy, load_mode, watermark_value FROM pipeline_dataset_runs
     WHERE run_id = 'shop/day-3' ORDER BY 1`,
    ['db/orders SUCCESS 150 incremental INCREMENTAL null', 'db/users FAILED null null null null'],
  ],
  [
    `SELECT run_id, dataset_name, checks_failed FROM pipeline_runs JOIN pipeline_quality_runs quality USING (run_id)
     WHERE quality.status = 'FAIL' AND started_at > now() - interval '1 week'`,
    ['shop/day-3 db/orders 1'],
  ],
  [
    `SELECT dataset_name, incremental_column, last_watermark_value, last_rows_loaded, last_source_rows
     FROM pipeline_incremental_state ORDER BY last_loaded_at DESC`,
    ['db/orders updated_at 10 150 120', 'db/orders updated_at staged 1 120'],
  ],
])('%s', async (query, expected) => {
  expect(await values(query)).toEqual(expected);
});

test('a lookup waits for what another replica has acknowledged', async () => {
  await expect.poll(() => values('SELECT count(*) FROM replicas')).toEqual(['1']);
  await server.sql("INSERT INTO replicas (id, seen_at, tracked_until) VALUES ('behind', 'infinity', now())");
  const answer = getJson(server, '/processed', { pipeline: 'late', checksum: 'A' });
  await server.settled();
  await server.send(runSpans({ name: 'late', id: 'late', input_checksum: 'A' }));
  await server.sql("UPDATE replicas SET tracked_until = 'infinity' WHERE id = 'behind'");
  expect((await answer).processed).toBe(true);
});
