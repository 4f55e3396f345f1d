import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createChance } from '../../src/demo/chance.js';
import { loadingRun } from '../load/runs.js';
import { combine, times, trafficOf } from '../load/traffic.js';
import { delivered, measure } from '../measure/drive.js';
import { type PacedLoad, pace } from '../measure/pace.js';
import { median, percentile } from '../measure/statistics.js';
import { alternate, type Scenario } from '../scenario.js';
import { type Runspan, startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';
import { COMPILING_SECONDS, singleSpans, UNCHANGED } from './single.js';

const PIPELINES = 1000;
const ASSETS_EACH = 10;
const SCRAPES_PER_SECOND = 2;

function requireSeries(text: string, name: RegExp, expected: number): void {
  const found = new Set(text.match(name)).size;
  if (found !== expected) throw new Error(`/metrics has ${found} names like ${name}, not ${expected}`);
}

/** Each one's milliseconds. From another process, as Prometheus is: reading in this one would hold up the senders. */
async function scrape(url: string, seconds: number): Promise<number[]> {
  const urls = `${url}?[1-${Math.ceil(seconds * SCRAPES_PER_SECOND)}]`;
  const options = ['-sSf', '--rate', `${SCRAPES_PER_SECOND}/s`, '-o', '/dev/null', '-w', '%{time_total}\n'];
  const { stdout } = await promisify(execFile)('curl', [...options, urls]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => Number(line) * 1000);
}

async function scrapedUnder(runspan: Runspan, load: PacedLoad): Promise<{ replies: number[]; scrapes: number[] }> {
  const [scrapes, replies] = await Promise.all([
    scrape(`${runspan.server.webUrl}/metrics`, load.seconds),
    pace(runspan, load),
  ]);
  return { replies, scrapes };
}

export const metrics: Scenario = {
  summary: '/metrics with 1,000 pipelines and 10,000 assets, and replies meanwhile',
  usesCurl: true,
  run: (bench) =>
    using(startRunspan(bench), async (runspan) => {
      const chance = createChance('metrics');
      const traffic = trafficOf(combine(times(PIPELINES, (pipeline) => loadingRun(pipeline, chance, ASSETS_EACH))));
      await measure(runspan, { traffic, protocol: 'http', seconds: 0 });
      const text = await (await fetch(`${runspan.server.webUrl}/metrics`)).text();
      requireSeries(text, /"etl_\d+"/g, PIPELINES);
      requireSeries(text, /"warehouse\.\w+"/g, PIPELINES * ASSETS_EACH);

      const load = singleSpans(200, bench.seconds);
      await scrapedUnder(runspan, { ...load, seconds: COMPILING_SECONDS });
      const { scraped, quiet } = await alternate(bench.rounds, {
        scraped: () => scrapedUnder(runspan, load),
        quiet: () => pace(runspan, load),
      });
      await delivered(runspan);
      const work = '`/metrics`, 1,000 pipelines and 10,000 assets';
      const beside = { name: 'with no scrapes', figures: quiet.map((replies) => percentile(replies, 0.99)) };
      const replies = scraped.map((round) => percentile(round.replies, 0.99));
      return [
        { work, unit: 'ms', ours: scraped.map(({ scrapes }) => median(scrapes)), target: { atMost: 200 } },
        { work: `${work}: size`, unit: 'MB', ours: [Buffer.byteLength(text) / 1024 ** 2] },
        { work: `${work}: p99 reply meanwhile`, unit: 'ms', ours: replies, beside, target: UNCHANGED },
      ];
    }),
};
