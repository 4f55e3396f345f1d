import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../../src/lib/package-file.js';
import { startReceiver } from '../../alerts/stand-ins.js';
import { runProgram } from '../../support/program.js';
import { checkLive } from '../../support/recording.js';
import { getJson } from '../../support/reporting.js';
import { startServer } from '../../support/server.js';
import { startSink } from '../../support/sink.js';
import { differencesFrom } from '../../support/truth.js';
import { exportingTo, program, startPrefect } from './server.js';
import { list, polledRuns, type TaskRun, trueRuns } from './truth.js';

/** In examples/prefect, counting the one that stands for each subflow. */
const TASK_RUNS = 22;
const PATIENCE = { timeout: 120_000, interval: 500 };

let prefect;
beforeAll(async () => {
  prefect = await startPrefect();
});
afterAll(() => prefect.stop());

test('the spans of Prefect flows match its API', async () => {
  const { api, env } = prefect;
  // Stack traces name the standard library.
  const python = await runProgram(program('python'), ['-c', 'import sys; print(sys.base_prefix, end="")']);
  const scrub = { [python]: '/usr', [prefect.home]: '/srv/example' };
  await checkLive({ tool: 'prefect', scenario: 'flows', scrub }, async ({ server }) => {
    await prefect.ready();
    await runProgram(
      program('opentelemetry-instrument'),
      [program('python'), packageFile('examples/prefect/flows.py')],
      { env: { ...env, ...exportingTo(server.httpUrl) } },
    );
    // Task runs reach Prefect's database as events, a little later.
    const hasEnded = (task: TaskRun) =>
      ['COMPLETED', 'FAILED'].includes(task.state_type) || task.state_name === 'NotReady';
    await expect.poll(async () => (await list<TaskRun>(api, 'task_runs')).filter(hasEnded).length).toBe(TASK_RUNS);
    return { versions: { prefect: await prefect.call('/admin/version') }, runs: await trueRuns(api, 'shop') };
  });
});

// The runs of the test above are this one's history.
test("polled alone and with spans, a worker's runs match Prefect's API", async () => {
  const { api, call } = prefect;
  await prefect.ready();
  const sink = await startSink();
  onTestFinished(() => sink.stop());
  const servers = await Promise.all([
    startServer({
      args: ['--prefect', api, '--forward', sink.httpUrl],
      config: { trace_url: 'http://jaeger.test/{trace_id}' },
    }),
    startServer({ args: ['--prefect', api.replace('/api', '')] }),
  ]);
  const [alone, withSpans] = servers;
  onTestFinished(async () => void (await Promise.all(servers.map((server) => server.stop()))));
  await Promise.all(servers.map((server) => server.settled()));

  for (const name of ['busy', 'deserted']) await call('/work_pools/', { name, type: 'process' });
  async function deploy(flow, name, pool, more = {}) {
    const { id: flow_id } = await call('/flows/', { name: flow });
    const entrypoint = `${packageFile('test/emitters/prefect/deployed.py')}:${flow}`;
    return (
      await call('/deployments/', { name, flow_id, entrypoint, path: prefect.home, work_pool_name: pool, ...more })
    ).id;
  }
  const launch = async (deployment) => (await call(`/deployments/${deployment}/create_flow_run`, {})).id;
  const setState = (id, type) => call(`/flow_runs/${id}/set_state`, { state: { type } });
  const statusOf = async (id) =>
    (await alone.sql('SELECT status FROM runspan.pipeline_runs WHERE run_id = $1', [id]))[0]?.status;

  const schedules = [{ schedule: { cron: '0 2 29 2 *', timezone: 'Europe/Berlin' }, active: true }];
  const unserved = await deploy('summary', 'leap', 'deserted', { schedules });
  const [late, dequeued, deleted] = [await launch(unserved), await launch(unserved), await launch(unserved)];
  const [retried, crashed, cancelled] = [
    await launch(await deploy('retried', 'nightly', 'busy')),
    await launch(await deploy('crashed', 'nightly', 'busy')),
    await launch(await deploy('cancelled', 'nightly', 'busy')),
  ];
  prefect.launch([program('opentelemetry-instrument'), program('prefect'), 'worker', 'start', '--pool', 'busy'], {
    ...exportingTo(withSpans.httpUrl),
    OTEL_BSP_SCHEDULE_DELAY: '200',
    PREFECT_WORKER_QUERY_SECONDS: '1',
  });

  const running = `SELECT step FROM runspan.pipeline_steps WHERE run_id = '${cancelled}' AND status = 'RUNNING'`;
  await expect.poll(() => alone.sql(running), PATIENCE).toEqual([{ step: 'hang' }]);
  expect(await statusOf(deleted)).toBe('PENDING');
  await setState(cancelled, 'CANCELLING');
  await setState(dequeued, 'CANCELLED');
  await call(`/flow_runs/${deleted}`, undefined, 'DELETE');
  await expect
    .poll(() => Promise.all([retried, crashed, cancelled, late, dequeued, deleted].map(statusOf)), PATIENCE)
    .toEqual(['SUCCESS', 'FAILED', 'CANCELLED', 'PENDING', 'CANCELLED', 'SKIPPED']);

  for (const server of servers) {
    const differences = async () => {
      const runs = [
        ...(await polledRuns(api)),
        { source_run_id: deleted, pipeline: 'summary/leap', status: 'SKIPPED' },
      ];
      return differencesFrom({ versions: {}, runs }, { query: server.sql });
    };
    await expect.poll(differences, { interval: 1000 }).toEqual([]);
    await server.settled();
    // History is not counted, and spans count nothing again.
    const metrics = await (await fetch(`${server.webUrl}/metrics`)).text();
    const counted = metrics.matchAll(/^runspan_(?:runs|step_attempts)_total\{(.*)\} ([1-9]\d*)$/gm);
    const labelled = [...counted].map(
      ([, labels, count]) => `${labels.replace(/,environment=""|\w+="|"/g, '')} ${count}`,
    );
    expect
      .soft(labelled.sort())
      .toEqual([
        'cancelled/nightly,cancelled 1',
        'cancelled/nightly,hang,failed 1',
        'crashed/nightly,failed 1',
        'crashed/nightly,load,success 1',
        'retried/nightly,Fetch orders,failed 1',
        'retried/nightly,Fetch orders,success 1',
        'retried/nightly,load,success 2',
        'retried/nightly,success 1',
        'retried/nightly,summary,success 1',
        'summary,success 1',
        'summary/leap,cancelled 1',
        'summary/leap,skipped 1',
      ]);
    // Prefect sends a run's last log lines after its end.
    await expect
      .poll(async () => (await getJson(server, '/runs/:run/logs', { run: retried })).logs)
      .toContainEqual(expect.objectContaining({ step: 'load[1]', message: 'loading us with password=***' }));
  }

  // Spans add what the code says, even to a flow that was killed before it could send its own.
  const written = 'SELECT pipeline, total_rows FROM runspan.pipeline_runs WHERE total_rows > 0 ORDER BY 1';
  expect.soft(await withSpans.sql(written)).toEqual([
    { pipeline: 'crashed/nightly', total_rows: '1' },
    { pipeline: 'retried/nightly', total_rows: '6' },
  ]);
  await expect
    .poll(async () => (await alone.cli(['doctor'])).stdout, PATIENCE)
    .toMatch(/work pool deserted has no worker \(1 due run/);

  // Only the run that was cancelled in the queue has no spans of its own.
  const link = async () => (await (await fetch(`${alone.webUrl}/api/v1/runs/${dequeued}`)).json()).run.trace_url;
  await expect.poll(link).toBeTruthy();
  expect(sink.spans().map(({ name, traceId }) => [name, `http://jaeger.test/${traceId}`])).toEqual([
    ['summary/leap', await link()],
  ]);
});

test('a late run is missed whatever its kind of schedule, and a pool with no worker and a dead server are told', async () => {
  const { api, call } = prefect;
  await prefect.ready();
  const webhook = await startReceiver();
  onTestFinished(() => webhook.close());
  await call('/work_pools/', { name: 'unstaffed', type: 'process' });
  const { id: flow_id } = await call('/flows/', { name: 'report' });
  const began = new Date().toISOString().replace(/[-:]|\.\d+Z/g, '');
  const kinds = { interval: { interval: 5 }, rrule: { rrule: `DTSTART:${began}\nRRULE:FREQ=SECONDLY;INTERVAL=5` } };
  for (const [name, schedule] of Object.entries(kinds)) {
    const schedules = [{ schedule, active: true }];
    const { id } = await call('/deployments/', { name, flow_id, work_pool_name: 'unstaffed', schedules });
    await call(`/deployments/${id}/schedule`, { min_runs: 60, max_runs: 60 });
  }
  const server = await startServer({
    config: {
      orchestrators: { prefect: { url: api, history: '0s' } },
      pipelines: { 'report/*': { grace: '1s' } },
      notifications: { webhook: { url: webhook.url, on: ['missed', 'orchestrator'] } },
    },
  });
  onTestFinished(() => server.stop());
  async function told() {
    // A problem has to last for a minute.
    await server.sql(`UPDATE runspan.source_problems SET since = since - interval '1 minute'`);
    return webhook.accepted.map(({ json }) => `${json.event}: ${json.title}`);
  }
  const alerts = [
    expect.stringMatching(/^missed: report\/interval /),
    expect.stringMatching(/^missed: report\/rrule /),
    "orchestrator: Prefect's work pool unstaffed has no worker",
  ];
  await expect.poll(told, PATIENCE).toEqual(expect.arrayContaining(alerts));
  await prefect.stop();
  await expect
    .poll(told, PATIENCE)
    .toContainEqual(expect.stringMatching(/^orchestrator: Prefect at .* cannot be read/));
});
