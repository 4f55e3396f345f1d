import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startReceiver } from '../../alerts/stand-ins.js';
import { expectAgreement, scrub, writeRecording } from '../../support/recording.js';
import { type ServerOptions, startServer, type TestServer } from '../../support/server.js';
import { type Sink, startSink } from '../../support/sink.js';
import type { Truth } from '../../support/truth.js';
import { playCases } from './cases.js';
import { type Deployment, startDeployment } from './deployment.js';
import { expectedRows } from './expected.js';
import { readLacking } from './lacking.js';
import { ANSWERS, recordAnswers } from './replay.js';

const OUTAGE_MS = Number(process.env.OUTAGE_SECONDS ?? 5) * 1000;
/** A virtual environment with an older Dagster, and no dbt, to use instead. */
const OLDER = process.env.OLDER_DAGSTER;
const LOCATIONS = OLDER ? ['finance', 'broken'] : ['shop', 'finance', 'broken'];

const cleanUps: (() => unknown)[] = [];
let dagster: Deployment;
let record: Truth;
let sink: Sink;
let webhook: Awaited<ReturnType<typeof startReceiver>>;
let polled: TestServer;
let withSpans: TestServer;
let bySensor: TestServer;

async function serve(options: ServerOptions = {}) {
  const server = await startServer(options);
  cleanUps.push(server.stop);
  await server.settled();
  return server;
}
const alerting = (...args: string[]) => ({
  args: ['--dagster', dagster.url, ...args],
  config: { notifications: { webhook: { url: webhook.url } } },
});

// One pass through the cases feeds three servers: one polls, one also gets the spans, and one has spans and the sensor.
beforeAll(async () => {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'runspan-live-')));
  sink = await startSink();
  webhook = await startReceiver();
  cleanUps.push(() => rmSync(directory, { recursive: true, force: true }), sink.stop, webhook.close);
  const otel = { OTEL_EXPORTER_OTLP_ENDPOINT: sink.grpcUrl.replace('grpc', 'http'), OTEL_EXPORTER_OTLP_TIMEOUT: '30' };
  dagster = await startDeployment(directory, LOCATIONS, otel, OLDER);
  cleanUps.push(dagster.stop);
  [polled, withSpans, bySensor] = await Promise.all([
    serve(alerting()),
    serve({ args: ['--dagster', dagster.url] }),
    serve(),
  ]);
  sink.respond = async ({ signal, body }) => {
    await Promise.all([bySensor.post(signal, body), signal === 'traces' && withSpans.post(signal, body)]);
    return undefined;
  };

  await playCases(dagster, LOCATIONS);
  record = JSON.parse(await dagster.python('deployment_truth'));
  const ended = `SELECT FROM runspan.pipeline_runs WHERE status_source = 'reported' AND finished_at IS NOT NULL`;
  await dagster.until('the sensor', async () => (await bySensor.sql(ended)).length === record.runs.length);
  if (process.env.RECORD !== '1' || OLDER) return;
  const paths = { [directory]: '/srv/example' };
  const truth = expectedRows(record, { spans: true, sensor: true });
  writeRecording('dagster', 'deployment', { requests: sink.requests, truth }, paths);
  writeFileSync(ANSWERS, scrub(await recordAnswers(dagster.url, record), paths));
});
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

test("polled alone, the rows are Dagster's own record", async () => {
  expect(record.runs).toHaveLength(OLDER ? 14 : 20);
  await expectAgreement(polled, expectedRows(record));
  const columns = `SELECT data_type, upstream_dataset_name, upstream_column_name
    FROM runspan.pipeline_dataset_columns JOIN runspan.pipeline_column_lineage USING (dataset_name, column_name)`;
  await expect
    .poll(async () => (await polled.sql(columns)).map(Object.values))
    .toEqual([['decimal', 'accounts', 'balance']]);
});

test('polled together with spans, they are too, and every traced step links to its trace', async () => {
  await expectAgreement(withSpans, expectedRows(record, { spans: true }));
  const untraced = `SELECT step FROM runspan.pipeline_steps WHERE status = 'SUCCESS' AND trace_id IS NULL`;
  expect(await withSpans.sql(untraced)).toEqual([]);
});

test('sent by the sensor, they are too', () =>
  expectAgreement(bySensor, expectedRows(record, { spans: true, sensor: true })));

test('a server that connects afterwards imports the same rows, and alerts on no run', async () => {
  const late = await serve({
    args: ['--dagster', dagster.url],
    config: { notifications: { webhook: { url: webhook.url } } },
  });
  await expectAgreement(late, expectedRows(record));
  expect(await late.sql(`SELECT title FROM runspan.alert_outbox WHERE run_id IS NOT NULL`)).toEqual([]);
  await late.kill();
});

test('a webserver whose API lacks a field gives the rest, and nothing false', async () => {
  const whole = await readLacking(dagster.url, undefined);
  for (const field of ['updateTime', 'runIdsOrError', 'errorChain', 'severity', 'timestamp']) {
    const { outcomes, missing } = await readLacking(dagster.url, field);
    const runsOf = (all) => all.filter((line) => line.startsWith('run'));
    expect.soft(missing.join(), field).toContain(field.slice(1));
    expect.soft(runsOf(outcomes), field).toEqual(runsOf(whole.outcomes));
    expect
      .soft(
        outcomes.filter((line) => !whole.outcomes.includes(line)),
        field,
      )
      .toEqual([]);
    if (['updateTime', 'runIdsOrError', 'errorChain'].includes(field))
      expect.soft(outcomes, field).toEqual(whole.outcomes);
  }
});

test("doctor names the location that will not load and the sensor that fails, and Dagster's version", async () => {
  const { stdout } = await polled.cli(['doctor']);
  expect(stdout).toContain(record.versions.dagster);
  expect(stdout).toMatch(/code location broken will not load.*No module named 'ledger_client'/s);
  expect(stdout).toMatch(/sensor new_statements is failing.*the statements folder cannot be read/s);
  expect(stdout).not.toContain('daemon is not running');
});

test('with two replicas, each failure is alerted once though the poller and the webserver are killed', async () => {
  sink.respond = () => undefined;
  await Promise.all([withSpans.kill(), bySensor.kill()]);
  const other = await serve(alerting('--database-url', polled.databaseUrl!));
  const launch = (...numbers: number[]) => Promise.all(numbers.map((n) => dagster.launch('finance', `outage_${n}`)));
  const alerted = () =>
    webhook.accepted
      .filter(({ json }) => json.pipeline?.startsWith('outage'))
      .map(({ json }) => json.pipeline)
      .sort();

  await launch(0, 1);
  await polled.kill();
  await sleep(OUTAGE_MS);
  await expect.poll(alerted, { timeout: 120_000 }).toEqual(['outage_0', 'outage_1']);
  await polled.restart();

  await launch(2, 3);
  await Promise.all([dagster.killWebserver(), other.kill()]);
  await sleep(OUTAGE_MS);
  await Promise.all([dagster.startWebserver(), other.restart()]);
  const all = ['outage_0', 'outage_1', 'outage_2', 'outage_3'];
  await expect.poll(alerted, { timeout: 120_000 }).toEqual(all);
  await Promise.all([polled.settled(), other.settled()]);
  await expect.poll(() => other.sql(`SELECT FROM runspan.alert_outbox WHERE state = 'pending'`)).toEqual([]);
  expect(alerted()).toEqual(all);
});
