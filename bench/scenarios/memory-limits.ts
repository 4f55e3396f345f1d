import { setTimeout as sleep } from 'node:timers/promises';
import type { IntakeStatus } from '../../src/contract/doctor.js';
import { messageOf } from '../../src/lib/errors.js';
import { openDatabase } from '../../src/store/open.js';
import { silentLogger } from '../../test/support/database.js';
import type { TestServer } from '../../test/support/server.js';
import { connectTo } from '../load/client.js';
import { HEAVY_INPUTS, type HeavyInput } from '../load/heavy.js';
import { runAt, runIdOf, spanRequest } from '../load/items.js';
import type { Request, Rows } from '../load/traffic.js';
import { peakMegabytes } from '../measure/processes.js';
import { timed } from '../measure/statistics.js';
import { type Outcome, type Result, toMarkdown } from '../results.js';
import { type Bench, chosenCases, type Scenario } from '../scenario.js';
import { compareRows, startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';

const MOST_MEGABYTES = 1024;
/** A server is ended at this size, to spare the machine. */
const KILL_AT_MEGABYTES = 4096;
const LOOK_EVERY_MS = 100;
const WAIT_SECONDS = 5;
const PATIENCE_MS = 10 * 60_000;
/** Beyond the numbers that the heavy inputs use. */
const ORDINARY = 1_000_000;

/** From one start of the server until it has caught up or ended. */
interface Life {
  peak: number;
  refusals: string[];
  setAside: number;
  hasOrdinaryRun: boolean;
  /** Why it did not catch up. */
  fault?: string;
}

function newLife(): Life {
  return { peak: 0, refusals: [], setAside: 0, hasOrdinaryRun: false };
}

/** Sends `requests` and then an ordinary run, and waits until nothing is left to do. */
async function live(server: TestServer, requests: readonly Request[], ordinary: number): Promise<Life> {
  const life = newLife();
  const over = new AbortController();
  const { signal } = over;
  const patience = setTimeout(() => over.abort(new Error('the server did not catch up')), PATIENCE_MS);
  void server.exited().then(() => over.abort(new Error('the server ended')));
  const watch = (): void => {
    life.peak = Math.max(life.peak, peakMegabytes(server.pid()));
    if (life.peak <= KILL_AT_MEGABYTES) return;
    over.abort(new Error(`the server was stopped at ${KILL_AT_MEGABYTES} MB`));
    void server.kill();
  };
  const timer = setInterval(watch, LOOK_EVERY_MS);

  /** Asks until it is answered with a success: a busy server may drop a connection, or say that it is not ready. */
  async function get(path: string, headers: Record<string, string> = {}): Promise<unknown> {
    for (; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
      const response = await fetch(`${server.webUrl}/api/v1${path}`, {
        headers,
        signal: AbortSignal.any([signal]),
      }).catch(() => undefined);
      const body = await response?.json();
      if (response?.ok) return body;
    }
  }

  const client = connectTo('http', server.httpUrl);
  try {
    for (const request of requests) {
      await client.send(request).catch((error) => {
        if (!/answered 4\d\d/.test(messageOf(error))) throw error;
        life.refusals.push(messageOf(error));
      });
    }
    await client.send(spanRequest([runAt({ trace: ordinary, id: 0 }, 'ordinary', runIdOf(ordinary))]));
    await get(`/runs/${runIdOf(ordinary)}`);
    life.hasOrdinaryRun = true;
    const intake = (): Promise<IntakeStatus> => get('/intake') as Promise<IntakeStatus>;
    while ((await intake()).tracker.waiting_requests > 0) await sleep(LOOK_EVERY_MS);
    // An answer that comes before the wait is over means that nothing is left to derive.
    const waitForSql = (): Promise<unknown> => get('/runs?limit=1', { prefer: `wait=${WAIT_SECONDS}` });
    while ((await timed(waitForSql)) >= WAIT_SECONDS * 1000);
    life.setAside = (await intake()).set_aside_requests;
  } catch (error) {
    life.fault = messageOf(signal.reason ?? error);
    console.error(server.output());
  }
  watch();
  clearInterval(timer);
  clearTimeout(patience);
  client.close();
  return life;
}

async function missingRows(server: TestServer, rows: Rows): Promise<string[]> {
  await server.kill('SIGTERM');
  const database = await openDatabase({ url: server.databaseUrl, dataDir: server.dataDir, logger: silentLogger });
  const withOrdinary = { ...rows, pipeline_runs: (rows.pipeline_runs ?? 0) + 2 };
  return compareRows(database, withOrdinary).finally(() => database.close());
}

async function fateOf(server: TestServer, rows: Rows, first: Life, second: Life): Promise<Omit<Outcome, 'work'>> {
  if (first.fault) return { outcome: first.fault, isMet: false };
  if (second.fault) return { outcome: `after a restart, ${second.fault}`, isMet: false };
  // Either this input or the limit that the docs give is wrong.
  if (first.refusals.length > 0) return { outcome: `refused: ${first.refusals[0]}`, isMet: false };
  if (second.setAside > 0) return { outcome: `set aside (requests: ${second.setAside})`, isMet: true };
  const missing = await missingRows(server, rows);
  return { outcome: missing.join('; ') || 'tracked', isMet: missing.length === 0 };
}

function tryInput(bench: Bench, name: string, input: HeavyInput, embedded: boolean): Promise<(Result | Outcome)[]> {
  const { requests, rows } = input.make(Math.ceil(input.size * bench.scale));
  const work = `\`${name}\` on ${embedded ? 'the embedded database' : 'Postgres'}`;
  return using(startRunspan(bench, { embedded }), async ({ server }) => {
    const first = await live(server, requests, ORDINARY);
    const second = await server.restart().then(
      () => live(server, [], ORDINARY + 1),
      (): Life => ({ ...newLife(), fault: 'the server did not start' }),
    );
    const seen = ({ hasOrdinaryRun }: Life): string => (hasOrdinaryRun ? 'appeared' : 'did not appear');
    return [
      {
        work: `${work}: peak memory`,
        unit: 'MB',
        ours: [Math.max(first.peak, second.peak)],
        target: { atMost: MOST_MEGABYTES },
      },
      { work: `${work}: the input`, ...(await fateOf(server, rows, first, second)) },
      {
        work: `${work}: the next run`,
        outcome: `${seen(first)}; after a restart, ${seen(second)}`,
        isMet: first.hasOrdinaryRun && second.hasOrdinaryRun,
      },
    ];
  });
}

export const memoryLimits: Scenario = {
  summary: 'peak memory on the heaviest inputs within the limits, and whether other runs go on',
  onlyByName: true,
  cases: Object.keys(HEAVY_INPUTS),
  async run(bench) {
    const results: (Result | Outcome)[] = [];
    for (const [name, input] of chosenCases(bench, HEAVY_INPUTS)) {
      console.error(`  ${name}: ${input.summary}`);
      const found = [...(await tryInput(bench, name, input, false)), ...(await tryInput(bench, name, input, true))];
      console.error(toMarkdown(found));
      results.push(...found);
    }
    return results;
  },
};
