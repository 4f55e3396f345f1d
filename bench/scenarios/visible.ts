import { setTimeout as sleep } from 'node:timers/promises';
import { createChance } from '../../src/demo/chance.js';
import { encodeSpans } from '../../test/support/encode.js';
import { runs } from '../load/runs.js';
import { attributes, originOf, type Request, TraceBuilder, type Traffic, trafficOf } from '../load/traffic.js';
import { delivered, perSecond, warmUp } from '../measure/drive.js';
import { pace } from '../measure/pace.js';
import { percentile } from '../measure/statistics.js';
import { alternate, type Bench, type Scenario } from '../scenario.js';
import { type Runspan, startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';
import { pipelineTraffic, trackingTrial } from './track.js';

/** Small, so that a tenth of the peak is still enough requests for a p99. */
const SPANS_PER_REQUEST = 32;
const LOOK_EVERY_MS = 5;
const PATIENCE_MS = 60_000;

type Marked = Request & { runId: string };

/** Ends each request with a run of its own, to look for in SQL. */
function marked(traffic: Traffic): Traffic {
  const chance = createChance('markers');
  const origin = originOf('marker', 'marker');
  const requests = [...traffic.cycle()].length;
  return {
    rows: { ...traffic.rows, pipeline_runs: (traffic.rows.pipeline_runs ?? 0) + requests },
    *cycle(): Iterable<Marked> {
      for (const request of traffic.cycle()) {
        const runId = chance.uuid();
        const now = Date.now() * 1000;
        const own = attributes({ 'pipeline.kind': 'run', 'pipeline.run_id': runId });
        const marker = new TraceBuilder(chance).add(
          { origin, name: 'marker', attributes: own, start: now, end: now },
          0,
        );
        yield {
          ...request,
          runId,
          items: request.items + 1,
          body: Buffer.concat([request.body, encodeSpans([marker])]),
        };
      }
    },
  };
}

async function delaysOf(runspan: Runspan, { seconds }: Bench, spansPerSecond: number): Promise<number[]> {
  await warmUp(runspan, { traffic: pipelineTraffic(), protocol: 'http' });
  const repliedAt = new Map<string, number>();
  const delays: number[] = [];
  let isSending = true;

  async function look(): Promise<void> {
    for (; isSending || repliedAt.size > 0; await sleep(LOOK_EVERY_MS)) {
      if (repliedAt.size === 0) continue;
      if (performance.now() - Math.min(...repliedAt.values()) > PATIENCE_MS) throw new Error('A run never reached SQL');
      const found = await runspan
        .database()
        .query<{ run_id: string }>('SELECT run_id FROM runspan.pipeline_runs WHERE run_id = ANY ($1)', [
          [...repliedAt.keys()],
        ]);
      for (const { run_id } of found) {
        delays.push(performance.now() - (repliedAt.get(run_id) as number));
        repliedAt.delete(run_id);
      }
    }
  }
  const sending = pace(runspan, {
    traffic: marked(trafficOf(runs(40), SPANS_PER_REQUEST)),
    protocol: 'http',
    seconds,
    requestsPerSecond: spansPerSecond / SPANS_PER_REQUEST,
    onReply: (request) => repliedAt.set((request as Marked).runId, performance.now()),
  }).finally(() => (isSending = false));
  await Promise.all([sending, look()]);
  await delivered(runspan);
  return delays;
}

export const visible: Scenario = {
  summary: 'from the reply to visible in SQL, at a tenth of the peak load',
  async run(bench) {
    const tenth = perSecond(await trackingTrial(bench, pipelineTraffic())) / 10;
    const { delays } = await alternate(bench.rounds, {
      delays: () => using(startRunspan(bench), (runspan) => delaysOf(runspan, bench, tenth)),
    });
    const work = `From reply to SQL, at ${Math.round(tenth)} spans/s`;
    return [
      { work: `${work}: p50`, unit: 'ms', ours: delays.map((round) => percentile(round, 0.5)) },
      {
        work: `${work}: p99`,
        unit: 'ms',
        ours: delays.map((round) => percentile(round, 0.99)),
        target: { atMost: 250 },
      },
    ];
  },
};
