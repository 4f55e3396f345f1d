import { dagsterRun, runs } from '../load/runs.js';
import type { Sink } from '../load/sink.js';
import { trafficOf } from '../load/traffic.js';
import { delivered, drained } from '../measure/drive.js';
import { type PacedLoad, pace } from '../measure/pace.js';
import { percentile } from '../measure/statistics.js';
import { alternate, type Scenario } from '../scenario.js';
import { startCollector } from '../subjects/collector.js';
import { startRunspan } from '../subjects/runspan.js';
import type { Subject } from '../subjects/subject.js';
import { withSink } from './relay.js';

/** Two p99s that differ by less than this cannot be told apart in a few thousand replies. */
export const UNCHANGED = { atMost: 1.25 };
/** At these rates V8 is still compiling for about this long, on threads that take the cores from replies. */
export const COMPILING_SECONDS = 15;

export function singleSpans(requestsPerSecond: number, seconds: number): PacedLoad {
  return { traffic: trafficOf(runs(10, [dagsterRun]), 1), protocol: 'grpc', requestsPerSecond, seconds };
}

interface Replies {
  /** Of a process that has just started. */
  early: number[];
  later: number[];
}

async function repliesOf(
  subject: Subject,
  load: PacedLoad,
  around = (work: () => Promise<number[]>) => work(),
): Promise<Replies> {
  const early = await pace(subject, { ...load, seconds: COMPILING_SECONDS });
  await drained(subject);
  const later = await around(() => pace(subject, load));
  await delivered(subject);
  return { early, later };
}

export const single: Scenario = {
  summary: 'one span a request at 1,000 requests/s, beside the durable Collector and with everything behind us down',
  peers: ['collector'],
  async run(bench) {
    const load = singleSpans(1000, bench.seconds);
    const ours = (sink: Sink): Promise<Subject> => startRunspan(bench, { sink });
    const theirs = (sink: Sink): Promise<Subject> => startCollector(sink, ['durable']);
    const { runspan, collector, down } = await alternate(bench.rounds, {
      runspan: () => withSink('grpc', ours, (subject) => repliesOf(subject, load)),
      collector: () => withSink('grpc', theirs, (subject) => repliesOf(subject, load)),
      down: () =>
        withSink('grpc', ours, (subject, sink) =>
          repliesOf(subject, load, (work) => bench.postgres.whileDown(() => sink.whileDown(work))),
        ),
    });
    const at = (share: number, rounds: Replies[], when: keyof Replies = 'later'): number[] =>
      rounds.map((replies) => percentile(replies[when], share));
    const work = 'One span a request, 1,000/s';
    const name = 'durable Collector';
    return [
      { work: `${work}: p50 reply`, unit: 'ms', ours: at(0.5, runspan), beside: { name, figures: at(0.5, collector) } },
      {
        work: `${work}: p99 reply`,
        unit: 'ms',
        ours: at(0.99, runspan),
        beside: { name, figures: at(0.99, collector) },
        target: { atMost: 1 },
      },
      {
        work: `${work}: p99 reply in the first ${COMPILING_SECONDS} s`,
        unit: 'ms',
        ours: at(0.99, runspan, 'early'),
        beside: { name, figures: at(0.99, collector, 'early') },
      },
      {
        work: `${work}: p99 reply, Postgres and the backend down`,
        unit: 'ms',
        ours: at(0.99, down),
        beside: { name: 'with both up', figures: at(0.99, runspan) },
        target: UNCHANGED,
      },
    ];
  },
};
