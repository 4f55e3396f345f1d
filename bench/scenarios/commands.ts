import { dirname } from 'node:path';
import { writeDbtTarget } from '../load/dbt-target.js';
import { timed } from '../measure/statistics.js';
import { alternate, type Scenario } from '../scenario.js';
import { type Runspan, startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';

const COMMANDS = [
  '--version',
  'history',
  'show --pipeline shop_analytics',
  'report --pipeline ingest_orders',
  'dashboard --pipeline ingest_orders',
  'lineage raw/orders --environment production',
  'diff --pipeline ingest_orders',
  'records --counts',
  'batches --pipeline ingest_orders',
  'watermark raw/orders --environment production',
  'doctor',
];
const EXECUTED = ['echo done', 'seq 1000000'];
const DBT_MODELS = [10, 5000];

async function runCommand({ server, urls }: Runspan, command: string): Promise<void> {
  const { code, stdout, stderr } = await server.cli(command.split(' '), { OTEL_EXPORTER_OTLP_ENDPOINT: urls.http });
  if (code !== 0 || !stdout) throw new Error(`runspan ${command} ended with code ${code}:\n${stdout}${stderr}`);
}

/** Until the run is stored. */
function timeDbtImport(runspan: Runspan, models: number): Promise<number> {
  const folder = dirname(runspan.server.dataDir);
  writeDbtTarget(folder, models);
  return timed(async () => {
    await runCommand(runspan, `import dbt ${folder}`);
    await runspan.server.settled();
  });
}

export async function sendDemo(runspan: Runspan): Promise<void> {
  await runCommand(runspan, `demo --endpoint ${runspan.urls.http}`);
  await runspan.server.settled();
}

export const commands: Scenario = {
  summary: 'wall time of the reporting commands on the demo data, and of `exec` and `import dbt`',
  run: (bench) =>
    using(startRunspan(bench), async (runspan) => {
      await sendDemo(runspan);
      const trials: Record<string, () => Promise<number>> = {};
      for (const command of [...COMMANDS, ...EXECUTED.map((child) => `exec --pipeline bench -- ${child}`)])
        trials[`\`runspan ${command}\``] = () => timed(() => runCommand(runspan, command));
      for (const models of DBT_MODELS)
        trials[`\`runspan import dbt\` of ${models} models, until stored`] = () => timeDbtImport(runspan, models);
      const found = await alternate(bench.rounds, trials);
      return Object.entries(found).map(([work, ours]) => ({ work, unit: 'ms', ours }));
    }),
};
