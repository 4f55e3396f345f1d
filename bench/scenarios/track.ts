import { concurrently, runs } from '../load/runs.js';
import { type Traffic, trafficOf } from '../load/traffic.js';
import { perSecond, type Trial, warmAndMeasure } from '../measure/drive.js';
import { cpuSplit, replyTimes } from '../results.js';
import { alternate, type Bench, type Scenario } from '../scenario.js';
import { type RunspanOptions, startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';

export function pipelineTraffic(): Traffic {
  return trafficOf(runs(120));
}

export function trackingTrial(bench: Bench, traffic: Traffic, options?: RunspanOptions): Promise<Trial> {
  return using(startRunspan(bench, options), (runspan) =>
    warmAndMeasure(runspan, { traffic, protocol: 'http', seconds: bench.seconds }),
  );
}

export const track: Scenario = {
  summary: 'pipeline spans into Postgres: throughput, reply times and where the CPU goes',
  async run(bench) {
    const traffic = pipelineTraffic();
    const { runspan } = await alternate(bench.rounds, { runspan: () => trackingTrial(bench, traffic) });
    const work = 'Track pipeline spans';
    return [
      { work, unit: 'spans/s', ours: runspan.map(perSecond), target: { atLeast: 30_000 } },
      ...replyTimes(work, runspan),
      ...cpuSplit(work, runspan),
    ];
  },
};

export const interleaved: Scenario = {
  summary: 'the same, with 1,000 runs going on at once, so that each arrives in pieces',
  async run(bench) {
    const traffic = trafficOf(concurrently(runs(1000)));
    const { runspan } = await alternate(bench.rounds, { runspan: () => trackingTrial(bench, traffic) });
    const work = 'Track 1,000 runs at once';
    return [{ work, unit: 'spans/s', ours: runspan.map(perSecond) }, ...cpuSplit(work, runspan)];
  },
};
