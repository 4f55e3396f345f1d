import { recordedTraffic } from '../load/recordings.js';
import { dagsterRun, loadingRun, recordsRun, runs } from '../load/runs.js';
import { type Traffic, trafficOf } from '../load/traffic.js';
import { measure, perSecond, warmUp } from '../measure/drive.js';
import type { Result } from '../results.js';
import { alternate, type Bench, type Scenario } from '../scenario.js';
import { startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';
import { pipelineTraffic, trackingTrial } from './track.js';

const CONVENTIONS: Record<string, () => Traffic> = {
  Dagster: () => trafficOf(runs(120, [dagsterRun])),
  '`pipeline.*`': () => trafficOf(runs(120, [loadingRun])),
  'Airflow (recorded)': () => recordedTraffic('airflow/3.2'),
  'Prefect (recorded)': () => recordedTraffic('prefect/flows'),
  'dbt 1 (recorded)': () => recordedTraffic('dbt/core-1'),
  'dbt 2 (recorded)': () => recordedTraffic('dbt/core-2'),
  'CI/CD (recorded)': () => recordedTraffic('cicd/pipelines'),
};

/** Nothing runs beside these, so one server does for all the rounds, and they are shorter. */
function ratesOf(bench: Bench, traffic: Traffic, mostBacklog: number): Promise<number[]> {
  return using(startRunspan(bench), async (runspan) => {
    const load = { traffic, protocol: 'http', seconds: bench.seconds / 4, mostBacklog } as const;
    await warmUp(runspan, load);
    return (await alternate(bench.rounds, { runspan: () => measure(runspan, load) })).runspan.map(perSecond);
  });
}

export const conventions: Scenario = {
  summary: 'tracking each convention alone',
  async run(bench) {
    const results: Result[] = [];
    for (const [name, traffic] of Object.entries(CONVENTIONS)) {
      console.error(`  ${name}`);
      results.push({ work: `Track ${name}`, unit: 'spans/s', ours: await ratesOf(bench, traffic(), 48) });
    }
    return results;
  },
};

export const records: Scenario = {
  summary: 'tracking records through three stages, 100 to a span',
  async run(bench) {
    const sample = runs(8, [recordsRun]);
    const recordsPerSpan = (sample.rows.pipeline_records ?? 0) / sample.spans.length;
    const rates = await ratesOf(bench, trafficOf(sample, 16), 32);
    return [
      {
        work: 'Track records through three stages',
        unit: 'records/s',
        ours: rates.map((rate) => rate * recordsPerSpan),
      },
    ];
  },
};

export const embedded: Scenario = {
  summary: 'pipeline spans into the embedded database',
  async run(bench) {
    const traffic = pipelineTraffic();
    const { runspan } = await alternate(bench.rounds, {
      runspan: () => trackingTrial(bench, traffic, { embedded: true }),
    });
    return [{ work: 'Track into the embedded database', unit: 'spans/s', ours: runspan.map(perSecond) }];
  },
};
