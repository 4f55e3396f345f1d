import { cpSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { packageFile } from '../../../src/model/package-file.js';
import { runProgram } from '../../support/program.js';
import { checkLive } from '../../support/recording.js';
import { toolPath } from '../../support/tools.js';
import type { Truth } from '../../support/truth.js';

const PROTOCOLS = ['grpc', 'http/protobuf'];

/** Runs one of the scripts beside this file in a copy of the example, and returns Dagster's record of it. */
async function runDagster(script: string, protocol: string, { server, directory }): Promise<Truth> {
  cpSync(packageFile('examples/dagster'), directory, {
    recursive: true,
    filter: (path) => !/[/.](venv|dagster\/\.dagster|target|duckdb)$/.test(path),
  });
  const env = {
    PATH: toolPath('dagster', 'bin') + delimiter + process.env.PATH,
    PYTHONPATH: directory + delimiter + import.meta.dirname,
    DAGSTER_HOME: directory,
    OTEL_SERVICE_NAME: 'shop',
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_ENDPOINT: protocol === 'grpc' ? server.grpcUrl : server.httpUrl,
    // dagster-otel drops a span after 2 s, which a busy test machine can take.
    OTEL_EXPORTER_OTLP_TIMEOUT: '30',
  };
  if (script === 'run_example') await runProgram('dbt', ['parse'], { cwd: join(directory, 'dbt'), env });
  await runProgram('python', ['-m', script], { cwd: directory, env });
  return JSON.parse(await runProgram('python', ['-m', 'truth'], { cwd: directory, env }));
}

/** Marks what Dagster knows and dagster-otel does not send. */
function withGapsOfSpans(truth: Truth): Truth {
  for (const asset of truth.runs.flatMap((run) => run.assets ?? [])) {
    if (asset.rows_loaded !== null) asset.gap = { why: 'Metadata is not sent.', shows: { rows_loaded: null } };
    if (asset.status === 'FAILED') {
      asset.gap = { why: 'A dbt model that was not built has no span.', shows: { status: 'UNKNOWN' } };
    }
  }
  for (const check of truth.runs.flatMap((run) => run.checks ?? [])) {
    if (check.dataset_name === 'raw/payments') {
      check.gap = { why: "A native check's verdict is not sent.", shows: { status: 'UNKNOWN' } };
    } else if (check.status === 'WARN') {
      check.gap = { why: 'A dbt test that warns is sent as one that fails.', shows: { status: 'FAIL' } };
    }
  }
  return truth;
}

const verdicts = (truth: Truth) => truth.runs.map(({ pipeline, status }) => `${pipeline} ${status}`);

it.each(PROTOCOLS)("the example's spans over %s agree with Dagster's event log", async (protocol) => {
  await checkLive({ tool: 'dagster', scenario: 'example', record: protocol === 'grpc' }, async (live) => {
    const truth = await runDagster('run_example', protocol, live);
    expect(verdicts(truth)).toEqual([
      'daily_orders FAILED',
      'daily_orders SUCCESS',
      'import_payments SUCCESS',
      'import_payments SUCCESS',
      'build_warehouse FAILED',
    ]);
    expect(
      truth.runs
        .at(-1)!
        .checks!.map(({ status }) => status)
        .sort(),
    ).toEqual(['FAIL', 'PASS', 'WARN']);
    return withGapsOfSpans(truth);
  });
});

it.each(PROTOCOLS)("with the sensors over %s, runs that spans misreport get Dagster's verdict", async (protocol) => {
  const server = await checkLive(
    { tool: 'dagster', scenario: 'sensors', record: protocol === 'grpc' },
    async (live) => {
      const truth = await runDagster('run_mishaps', protocol, live);
      expect(verdicts(truth)).toEqual([
        'killed FAILED',
        'output_fails FAILED',
        'import_payments SUCCESS',
        'cancelled CANCELLED',
      ]);
      expect(truth.runs[2]).toMatchObject({ assets: [{ rows_loaded: 2 }], checks: [{ status: 'FAIL' }] });
      return { ...truth, runs: truth.runs.map((run) => ({ ...run, status_source: 'reported' })) };
    },
  );
  const partitions = "SELECT attributes ->> 'dagster.partition' AS partition FROM runspan.pipeline_dataset_runs";
  expect(await server.sql(partitions)).toEqual([{ partition: 'us' }]);
});
