import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { CONVENTIONS } from '../../src/conventions/index.js';
import { awaitingRecords } from '../../src/poll/awaiting.js';
import { Dagster } from '../../src/poll/dagster/orchestrator.js';
import { Poller } from '../../src/poll/poller.js';
import { orchestratorsOf, pollSettings } from '../../src/poll/settings.js';
import { readDeclaredRules, readProblems } from '../../src/store/alerts/declared.js';
import { expectedRows } from '../emitters/dagster/expected.js';
import { replayedDagster } from '../emitters/dagster/replay.js';
import { silentLogger } from '../support/database.js';
import { readRecording } from '../support/recording.js';
import { snapshot } from '../support/snapshot.js';
import { uuid } from '../support/telemetry.js';
import { startTestTracking } from '../support/tracking.js';
import { differencesFrom } from '../support/truth.js';

const { requests: spansAndSensor } = readRecording('dagster', 'deployment');
const spans = spansAndSensor.filter(({ signal }) => signal === 'traces');
const [settings] = orchestratorsOf(z.object(pollSettings).parse({ orchestrators: { dagster: 'http://dagster.test' } }));

let tracking;
let dagster: ReturnType<typeof replayedDagster>;
let poller: Poller | undefined;
beforeAll(async () => {
  tracking = await startTestTracking({
    conventions: awaitingRecords(CONVENTIONS, (tool) => tool === 'dagster'),
    polledTools: ['dagster'],
  });
});
afterAll(() => tracking.close());
async function reset() {
  await tracking.reset();
  [dagster, poller] = [replayedDagster(), undefined];
}

const connection = (connectedAt) => ({ ...settings!, api: dagster.api, uiUrl: undefined, connectedAt, historyFrom: 0 });
async function poll(connectedAt = dagster.began - 1000) {
  const context = {
    database: tracking.database,
    workers: tracking.ingester,
    revision: async () => 1,
    logger: silentLogger,
  };
  poller ??= new Poller(settings!, () => new Dagster(connection(connectedAt)), context);
  await poller.poll();
  await tracking.tracker.settle();
}
async function takeOver() {
  await poller?.release();
  poller = undefined;
}
const sendSpans = (requests) => tracking.tracker.track(requests.map((each) => ({ ...each, receivedAt: Date.now() })));
/** Has `answer` speak for the webserver wherever it gives something. */
function intercept(answer) {
  const { post } = dagster.api;
  dagster.api.post = async (path, body) => answer(body.query) || post(path, body);
}
const idOf = (name) => dagster.record.runs.find((run) => run.case === name)!.source_run_id;
const rows = async (name, columns, view, where = 'true') =>
  (
    await tracking.database.query(`SELECT ${columns} FROM runspan.${view} WHERE run_id = $1 AND ${where} ORDER BY 1`, [
      idOf(name),
    ])
  ).map(Object.values);
const timeOf = (name, type) =>
  Number(dagster.runs.find(({ run }) => run.runId === idOf(name)).events.find((e) => e.__typename === type).timestamp);

describe("a real Dagster's answers", () => {
  beforeAll(async () => {
    await reset();
    await poll();
  });

  test("give Dagster's own record", async () => {
    expect(await differencesFrom(expectedRows(dagster.record), tracking.database)).toEqual([]);
  });

  test.each([
    ['out of retries', 'call_bank: TimeoutError: the bank did not answer'],
    ['step killed', expect.stringMatching(/^be_killed: .*signal 9 \(SIGKILL\).*out of memory/)],
    ['worker killed', expect.stringMatching(/^Run execution process .*signal 9 \(SIGKILL\)/)],
    ['op job', 'publish.upload: PermissionError: the reports bucket is read-only'],
    ['dbt model fails', expect.stringMatching(/^dbt_models: .*Error in model revenue/s)],
    ['cancelled mid-step', null],
  ])('name the cause of "%s"', async (name, error) => {
    expect(await rows(name, 'error', 'pipeline_runs')).toEqual([[error]]);
  });

  test('blame the broken dbt model and not the one behind it', async () => {
    expect(
      await rows('dbt model fails', 'dataset_name, error', 'pipeline_dataset_runs', `status <> 'SUCCESS'`),
    ).toEqual([
      ['revenue', expect.stringMatching(/^Runtime Error in model revenue.*"amount" not found/s)],
      ['revenue_report', null],
    ]);
  });

  test("tell an incremental model's size from the rows that were written", async () => {
    const columns = `dataset_name, rows_loaded::int, attributes -> 'dagster/row_count' AS size`;
    expect(await rows('dbt model fails', columns, 'pipeline_dataset_runs', `status = 'SUCCESS'`)).toEqual([
      ['order_events', null, 100],
      ['orders', 100, 100],
    ]);
  });

  test('describe a failed check by its description, or else its metadata', async () => {
    const messages = (name) => rows(name, 'message', 'pipeline_checks', `status IN ('WARN', 'FAIL')`);
    expect(await messages('native check')).toEqual([['the lowest is -5']]);
    expect(await messages('asset fails')).toEqual([['difference: 12.5']]);
    expect(await messages('dbt warns')).toEqual([['failed_row_count: 10']]);
  });

  test('give owners, tags, a link, the wait in the queue and log lines', async () => {
    const name = 'same name elsewhere';
    expect(await rows(name, 'owners, tags, url, queued_at < started_at', 'pipeline_runs')).toEqual([
      [['finance'], [`case=${name}`, 'domain=orders'], `http://dagster.test/runs/${idOf(name)}`, true],
    ]);
    expect(await rows('asset fails', 'step, message', 'pipeline_logs', `step = 'ledger'`)).toEqual([
      ['ledger', '3 entries have no cost centre'],
    ]);
  });

  test('give the lineage of assets and dbt models, built or not', async () => {
    const edges = await tracking.database.query(
      `SELECT upstream_dataset_name || ' > ' || dataset_name AS edge FROM runspan.pipeline_lineage`,
    );
    expect(edges.map(({ edge }) => edge).sort()).toEqual([
      'ledger > rates',
      'orders > order_events',
      'orders > revenue',
      'rates > forecast',
      'revenue > revenue_report',
    ]);
  });

  test('say which failure will be retried, and which runs someone stopped', async () => {
    const { news } = await new Dagster(connection(0)).poll(undefined);
    const marked = (field) =>
      news
        .filter((fact) => fact[field])
        .map((fact) => fact.runId)
        .sort();
    expect(marked('willRetry')).toEqual([idOf('run retry')]);
    expect(marked('stoppedByPerson')).toEqual([idOf('cancelled in the queue'), idOf('cancelled mid-step')].sort());
  });

  test('declare schedules and freshness policies, and name what is wrong with Dagster', async () => {
    const { rules, problems, missing } = await new Dagster(connection(0)).survey();
    const inOrder = rules!.toSorted((a, b) => `${a.name} ${b.project}`.localeCompare(`${b.name} ${a.project}`));
    expect(inOrder).toMatchObject([
      { project: 'shop', name: 'daily_orders', schedules: [{ cron: '0 2 * * *', timezone: 'UTC', isRunning: false }] },
      {
        project: 'finance',
        name: 'daily_orders',
        schedules: [{ cron: '0 3 29 2 *', timezone: 'Europe/Berlin', isRunning: true }],
      },
      { name: 'ledger', freshnessMs: 26 * 3_600_000, owners: ['finance', 'ledger@example.com'], tags: ['tier=gold'] },
      { name: 'rates', due: { cron: '0 7 * * *', timezone: 'Europe/Berlin', withinMs: 6 * 3_600_000 } },
    ]);
    expect(problems.toSorted((a, b) => a.key.localeCompare(b.key))).toMatchObject([
      { key: 'location:broken', detail: "ImportError: No module named 'ledger_client'" },
      { key: 'tick:finance/new_statements', detail: 'PermissionError: the statements folder cannot be read' },
    ]);
    expect(missing).toEqual([]);
  });
});

describe('while the runs go on', () => {
  beforeEach(reset);

  test('a queued run shows its plan, and a step shows as it starts', async () => {
    const steps = () => rows('graph', 'step, status', 'pipeline_steps', `step ~ 'extract|store'`);
    dagster.now = timeOf('graph', 'RunEnqueuedEvent');
    await poll();
    expect(await rows('graph', 'status, started_at', 'pipeline_runs')).toMatchObject([['PENDING', expect.anything()]]);
    expect(await steps()).toEqual([
      ['accounts.extract', 'PENDING'],
      ['accounts.store', 'PENDING'],
    ]);
    dagster.now = timeOf('graph', 'RunStartEvent');
    await poll();
    dagster.now = timeOf('graph', 'ExecutionStepStartEvent');
    await poll();
    expect(await steps()).toEqual([
      ['accounts.extract', 'RUNNING'],
      ['accounts.store', 'PENDING'],
    ]);
  });

  test('rows and counts are the same however polls, pages, takeovers and spans fall', async () => {
    await poll();
    await sendSpans(spans);
    await tracking.review();
    expect(await differencesFrom(expectedRows(dagster.record, { spans: true }), tracking.database)).toEqual([]);
    const expected = await snapshot(tracking.database);
    const turn = fc.record({ at: fc.integer({ min: dagster.began, max: dagster.ended }), isTakeover: fc.boolean() });
    const story = fc.record({
      turns: fc.array(turn, { minLength: 3, maxLength: 5 }),
      pageSize: fc.constantFrom(7, Infinity),
      order: fc.shuffledSubarray(spans, { minLength: spans.length }),
    });
    const sameRows = fc.asyncProperty(fc.noBias(story), async ({ turns, pageSize, order }) => {
      await reset();
      dagster.pageSize = pageSize;
      const [share, left] = [Math.ceil(order.length / turns.length), [...order]];
      for (const { at, isTakeover } of turns.toSorted((a, b) => a.at - b.at)) {
        await sendSpans(left.splice(0, share));
        dagster.now = at;
        await poll();
        if (isTakeover) await takeOver();
      }
      dagster.now = Infinity;
      await poll();
      await tracking.review();
      expect(await snapshot(tracking.database)).toEqual(expected);
      expect(tracking.events.filter(({ type }) => type === 'run_finished')).toHaveLength(dagster.runs.length);
    });
    await fc.assert(sameRows, { seed: 1, numRuns: 3, endOnFailure: true });
  });

  test('the sensor beside the poller changes no row, and each end is told once', async () => {
    await sendSpans(spansAndSensor);
    await poll();
    await tracking.review();
    expect(await differencesFrom(expectedRows(dagster.record, { spans: true }), tracking.database)).toEqual([]);
    expect(tracking.events.filter(({ type }) => type === 'run_finished')).toHaveLength(dagster.runs.length);
  });

  test('an event that is committed behind the cursor is not lost', async () => {
    const graph = dagster.runs.find(({ run }) => run.runId === idOf('graph'));
    const whole = graph.events;
    graph.events = whole.map((event) =>
      event.__typename === 'MaterializationEvent' ? { ...event, __typename: '' } : event,
    );
    dagster.now = timeOf('graph', 'RunSuccessEvent') - 1;
    await poll();
    [graph.events, dagster.now] = [whole, Infinity];
    await poll();
    expect(await rows('graph', 'dataset_name, status', 'pipeline_dataset_runs')).toEqual([['accounts', 'SUCCESS']]);
  });

  test.each([
    { retriesRuns: false, ageMs: 0, waitMs: 1000 },
    { retriesRuns: true, ageMs: 0, waitMs: 15_000 },
    { retriesRuns: true, ageMs: -3_600_000, waitMs: 15_000 },
  ])('a failure waits for Dagster to say whether it will be retried: %o', async ({ retriesRuns, ageMs, waitMs }) => {
    const daemons = dagster.answers.Survey.instance.daemonHealth.allDaemonStatuses;
    daemons.find(({ daemonType }) => daemonType === 'EVENT_LOG_CONSUMER').required = retriesRuns;
    dagster.runs = dagster.runs.filter(({ run }) => run.runId === idOf('run retry'));
    const [{ run }] = dagster.runs;
    run.tags = run.tags.filter(({ key }) => key !== 'dagster/will_retry');
    const seenAt = Math.floor(run.updateTime * 1000) + ageMs;
    vi.setSystemTime(seenAt);
    onTestFinished(() => void vi.useRealTimers());
    const reader = new Dagster(connection(dagster.began));
    await reader.survey();
    const first = await reader.poll(undefined);
    expect(first.news.filter(({ kind }) => kind === 'run')).toMatchObject([{ status: 'RUNNING' }]);
    vi.setSystemTime(seenAt + waitMs - 1);
    expect((await reader.poll(first.cursor)).news).toEqual([]);
    vi.setSystemTime(seenAt + waitMs);
    expect((await reader.poll(first.cursor)).news.at(-1)).toMatchObject({ kind: 'run', status: 'FAILED' });
  });

  test('a run that is deleted before it ends does not stay open', async () => {
    dagster.now = timeOf('graph', 'ExecutionStepStartEvent');
    await poll();
    await takeOver();
    dagster.runs = dagster.runs.filter(({ run }) => run.runId !== idOf('graph'));
    await poll();
    expect(await rows('graph', 'pipeline, status, error', 'pipeline_runs')).toEqual([
      ['__ASSET_JOB', 'UNKNOWN', 'the run was deleted from Dagster before it ended'],
    ]);
  });

  test('a run whose events Dagster cannot read has its verdict, and holds up no other', async () => {
    dagster.unreadable.add(idOf('graph fails'));
    await poll();
    expect(await rows('graph fails', 'status', 'pipeline_runs')).toEqual([['FAILED']]);
    const differences = await differencesFrom(expectedRows(dagster.record), tracking.database);
    expect(differences.filter((line) => !line.includes(idOf('graph fails')))).toEqual([]);
  });

  test.each(['Survey', 'Definitions'])('runs are read though Dagster refuses the query %s', async (name) => {
    let isRefused = true;
    intercept((query) => isRefused && query.startsWith(`query ${name}`) && { errors: [{ message: 'no such field' }] });
    await poll();
    expect(await rows('graph fails', 'status', 'pipeline_runs')).toEqual([['FAILED']]);
    expect(await readProblems(tracking.database)).toMatchObject([
      { key: 'survey', detail: 'its GraphQL API answered: no such field' },
    ]);
    isRefused = false;
    await poller!.poll(Date.now() + 60_000);
    expect(await readProblems(tracking.database)).not.toContainEqual(expect.objectContaining({ key: 'survey' }));
    expect(await readDeclaredRules(tracking.database)).toContainEqual(expect.objectContaining({ name: 'ledger' }));
  });

  test('a queue that stands still is a problem, unless a dead daemon is why', async () => {
    const { instance, queued } = dagster.answers.Survey;
    const keys = async () =>
      (await new Dagster(connection(0)).survey()).problems
        .map(({ key }) => key)
        .filter((key) => /^(queue|daemon)/.test(key));
    queued.results = [{ creationTime: Date.now() / 1000 - 60 }];
    expect(await keys()).toEqual([]);
    queued.results.push({ creationTime: 1000 });
    expect(await keys()).toEqual(['queue:1000000']);
    for (const daemon of instance.daemonHealth.allDaemonStatuses) daemon.healthy = false;
    expect(await keys()).toEqual(['daemon']);
  });

  test('events that Dagster failed to give are asked for again', async () => {
    dagster.unreadable.add(idOf('graph'));
    await poll();
    dagster.unreadable.clear();
    vi.setSystemTime(Date.now() + 61_000);
    onTestFinished(() => void vi.useRealTimers());
    await poll();
    expect(await differencesFrom(expectedRows(dagster.record), tracking.database)).toEqual([]);
    expect(tracking.events.filter(({ type }) => type === 'run_finished')).toHaveLength(dagster.runs.length);
  });

  test('a webserver that cannot answer for many runs in time is asked for one', async () => {
    intercept((query) => query.includes('log1:') && Promise.reject(new Error('no answer in 60 s')));
    await poll();
    expect(await differencesFrom(expectedRows(dagster.record), tracking.database)).toEqual([]);
  });

  test('a run that was left unfinished long ago raises nothing until it ends', async () => {
    dagster.runs = dagster.runs.filter(({ run }) => run.runId === idOf('graph fails'));
    dagster.now = timeOf('graph fails', 'RunFailureEvent') - 1;
    await poll(dagster.now + 86_400_000);
    expect(await rows('graph fails', 'status', 'pipeline_steps', `status = 'FAILED'`)).toEqual([['FAILED']]);
    expect(tracking.events).toEqual([]);
    [dagster.runs[0].run.endTime, dagster.now] = [dagster.now / 1000 + 90_000, Infinity];
    await poll();
    expect(tracking.events).toMatchObject([{ type: 'run_finished', status: 'FAILED' }]);
  });

  test("a launcher's settings are not kept as a tag", async () => {
    dagster.runs = dagster.runs.filter(({ run }) => run.runId === idOf('graph'));
    dagster.runs[0].run.tags = [
      { key: 'team', value: 'books' },
      { key: 'dagster-k8s/config', value: '{"container_config": {"env": [{"name": "BANK", "value": "hunter2"}]}}' },
    ];
    await poll();
    expect(await rows('graph', 'tags', 'pipeline_runs')).toEqual([[['team=books']]]);
  });

  test("a lone run is read in one request, within the webserver's limit", async () => {
    dagster.runs = dagster.runs.filter(({ run }) => run.runId === idOf('graph'));
    intercept((query) => Number(/limit: (\d+)/.exec(query)?.[1]) > 1000 && { errors: [{ message: 'too large' }] });
    await poll();
    expect(await rows('graph', 'dataset_name, status', 'pipeline_dataset_runs')).toEqual([['accounts', 'SUCCESS']]);
    expect(dagster.requests).not.toContain('Run');
  });

  /** Makes `count` runs of one, each with no more events than it needs to have `status`. */
  function copies(count, status = 'SUCCESS') {
    const { run, events } = dagster.runs.find(({ run }) => run.runId === idOf('graph'));
    const last = status === 'SUCCESS' ? 'RunSuccessEvent' : 'RunStartEvent';
    return Array.from({ length: count }, (_, index) => ({
      run: { ...run, runId: uuid(`${status} ${index}`), status, executionPlan: null, stepKeysToExecute: null },
      events: events.filter(({ __typename }) => __typename === last),
    }));
  }
  /** The ids of the runs that it gives until it has no more. `after` is called with each page's cursor. */
  async function readAll(connect, after = () => {}) {
    const ids = new Set();
    for (let page = { hasMore: true }; page.hasMore; after(page.cursor)) {
      page = await connect().poll(page.cursor);
      for (const { runId } of [...page.news, ...page.history]) ids.add(runId);
    }
    return ids;
  }

  test.each([
    ['the same', false],
    ['another', true],
  ])('the import goes on in %s replica though the run that it had come to is deleted', async (_, isTakeover) => {
    dagster.runs = copies(50);
    const connect = () => new Dagster(connection(dagster.ended + 60_000));
    const first = connect();
    let deleted;
    const ids = await readAll(isTakeover ? connect : () => first, ({ importedTo }) => {
      deleted ??= importedTo;
      dagster.runs = dagster.runs.filter(({ run }) => run.runId !== deleted);
    });
    expect([dagster.runs.length, ids.size]).toEqual([49, 50]);
  });

  test('no change is lost when a run is deleted between two pages of them', async () => {
    dagster.runs = copies(520);
    intercept(
      (query) => void (query.startsWith('query Runs') && dagster.runs.length === 520 && dagster.runs.splice(20, 2)),
    );
    const reader = new Dagster(connection(0));
    const { cursor } = await reader.poll({ changedAfter: 0, open: [], importedTo: null });
    const ids = await readAll(() => ({ poll: (next = cursor) => reader.poll(next) }));
    expect(ids.size).toBe(518 - 20);
  });

  test.each(['STARTED', 'SUSPENDED', 'MANAGED'])(
    'with many runs stuck as %s, an idle poll is two requests',
    async (status) => {
      const [stuck, { post }] = [copies(90, 'STARTED'), dagster.api];
      dagster.runs = stuck;
      // The recording knows a status only by its event.
      dagster.api.post = async (path, body) => {
        const reply = JSON.parse(JSON.stringify(await post(path, body)).replaceAll('"STARTED"', `"${status}"`));
        if (reply.data.executing && status !== 'STARTED') reply.data.executing.results = [];
        return reply;
      };
      const reader = new Dagster(connection(dagster.ended + 60_000));
      let cursor;
      await readAll(
        () => reader,
        (reached) => {
          cursor = reached;
        },
      );
      dagster.requests.length = 0;
      expect(await reader.poll(cursor)).toMatchObject({ hasMore: false, cursor: { open: { length: 90 } } });
      expect(dagster.requests).toEqual(['Changes', 'Events']);
    },
  );

  test('stuck runs do not delay the steps of one that is going on', async () => {
    const graph = dagster.runs.find(({ run }) => run.runId === idOf('graph'));
    const longAgo = ({ run, events }) => ({ run, events: events.map((event) => ({ ...event, timestamp: '1000' })) });
    dagster.runs = [...copies(90, 'STARTED').map(longAgo), graph];
    dagster.now = timeOf('graph', 'RunStartEvent');
    vi.setSystemTime(dagster.now);
    onTestFinished(() => void vi.useRealTimers());
    const reader = new Dagster(connection(dagster.began));
    let cursor;
    await readAll(
      () => reader,
      (reached) => {
        cursor = reached;
      },
    );
    await reader.poll(cursor);
    dagster.now = timeOf('graph', 'ExecutionStepStartEvent');
    expect((await reader.poll(cursor)).news).toContainEqual(
      expect.objectContaining({ kind: 'step', status: 'RUNNING' }),
    );
  });

  test('history is imported in silence, and then an idle poll is one request', async () => {
    await poll(dagster.ended + 60_000);
    expect(await differencesFrom(expectedRows(dagster.record), tracking.database)).toEqual([]);
    expect(tracking.events).toEqual([]);
    dagster.requests.length = 0;
    await poller!.poll();
    expect(dagster.requests).toEqual(['Changes']);
  });
});
