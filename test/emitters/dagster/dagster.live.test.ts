import { cpSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { packageFile } from '../../../src/lib/package-file.js';
import { runProgram } from '../../support/program.js';
import { checkLive } from '../../support/recording.js';
import { toolPath } from '../../support/tools.js';
import { type Truth, UNREPORTED_END } from '../../support/truth.js';

/** What following the example's README leaves in its folder. */
const LEFTOVERS = ['.venv', '.dagster', 'target', 'shop.duckdb'];

/** A copy of the example, in which the scripts beside this file can be run. */
function copyExample(protocol: string, { server, directory }) {
  const filter = (path: string) => !LEFTOVERS.includes(basename(path));
  cpSync(packageFile('examples/dagster'), directory, { recursive: true, filter });
  const env = {
    PATH: toolPath('dagster', 'bin') + delimiter + process.env.PATH,
    PYTHONPATH: [directory, import.meta.dirname, packageFile('clients/python/src')].join(delimiter),
    DAGSTER_HOME: directory,
    OTEL_SERVICE_NAME: 'shop',
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_ENDPOINT: protocol === 'grpc' ? server.grpcUrl : server.httpUrl,
    // dagster-otel drops a span after 2 s, which a busy test machine can take.
    OTEL_EXPORTER_OTLP_TIMEOUT: '30',
  };
  const run = (script: string) => runProgram('python', ['-m', script], { cwd: directory, env });
  return {
    run,
    parseDbt: () => runProgram('dbt', ['parse'], { cwd: join(directory, 'dbt'), env }),
    truth: async (): Promise<Truth> => JSON.parse(await run('truth')),
  };
}

const assetsOf = (truth: Truth) => truth.runs.flatMap((run) => run.assets ?? []);
const checksOf = (truth: Truth) => truth.runs.flatMap((run) => run.checks ?? []);
const verdictsOf = (truth: Truth) => truth.runs.map(({ pipeline, status }) => `${pipeline} ${status}`);

/** What to expect of dagster-otel's spans alone. */
function fromSpans(original: Truth): Truth {
  const truth = structuredClone(original);
  for (const run of truth.runs) {
    if (run.status === 'SUCCESS') run.gap = UNREPORTED_END;
  }
  for (const asset of assetsOf(truth)) {
    if (asset.rows_loaded !== null) asset.gap = { why: 'Metadata is not sent.', shows: { rows_loaded: null } };
  }
  for (const check of checksOf(truth)) {
    if (check.dataset_name === 'raw/payments') {
      check.gap = { why: "A native check's verdict is not sent.", shows: { status: 'UNKNOWN' } };
    } else if (check.status === 'WARN') {
      check.gap = { why: 'A dbt test that warns is sent as one that fails.', shows: { status: 'FAIL' } };
    }
  }
  return truth;
}

it.each(['grpc', 'http/protobuf'])("the example over %s agrees with Dagster's event log", async (protocol) => {
  let example: ReturnType<typeof copyExample>;
  let truth: Truth;
  const server = await checkLive(
    { tool: 'dagster', scenario: 'example', record: protocol === 'grpc' },
    async (live) => {
      example = copyExample(protocol, live);
      await example.parseDbt();
      await example.run('run_example');
      truth = await example.truth();
      expect(verdictsOf(truth)).toEqual([
        'daily_orders FAILED',
        'daily_orders SUCCESS',
        'import_payments SUCCESS',
        'import_payments SUCCESS',
        'build_warehouse FAILED',
      ]);
      expect(new Set(checksOf(truth).map(({ status }) => status))).toEqual(new Set(['FAIL', 'PASS', 'WARN']));
      const unbuilt = assetsOf(truth).find(({ dataset_name }) => dataset_name === 'best_customer')!;
      unbuilt.gap = { why: 'Nothing is sent of a dbt model that was not built.', shows: { status: 'UNKNOWN' } };
      return fromSpans(truth);
    },
  );

  await example!.run('report_runs');
  await server.settled();
  expect(
    await server.sql('SELECT pipeline, status, status_source FROM runspan.pipeline_runs ORDER BY started_at'),
  ).toEqual(truth!.runs.map(({ pipeline, status }) => ({ pipeline, status, status_source: 'reported' })));
  // The run that was sent in part has been sent whole since.
  expect(await server.sql(`SELECT detail FROM runspan.runs WHERE detail -> 'problems' IS NOT NULL`)).toEqual([]);
});

it('the sensor keeps runs while runspan is away from the start, and waits to hear whether a failure is retried', async () => {
  const env = {
    PYTHONPATH: [import.meta.dirname, packageFile('clients/python/src')].join(delimiter),
    OTEL_EXPORTER_OTLP_ENDPOINT: 'never used',
  };
  expect(JSON.parse(await runProgram(toolPath('dagster', 'bin', 'python'), ['-m', 'tick_sensor'], { env }))).toEqual({
    'once runspan is up': [['FAILURE', 'true']],
    'before the tag': [],
    'after the tag': [['FAILURE', 'true']],
    'when no tag comes': [['FAILURE']],
  });
});
