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

async function runCommand({ server }: Runspan, command: string): Promise<void> {
  const { code, stdout, stderr } = await server.cli(command.split(' '));
  if (code !== 0 || !stdout) throw new Error(`runspan ${command} ended with code ${code}:\n${stdout}${stderr}`);
}

export async function sendDemo(runspan: Runspan): Promise<void> {
  await runCommand(runspan, `demo --endpoint ${runspan.urls.http}`);
  await runspan.server.settled();
}

export const commands: Scenario = {
  summary: 'wall time of the reporting commands, on the demo data',
  run: (bench) =>
    using(startRunspan(bench), async (runspan) => {
      await sendDemo(runspan);
      const trials = COMMANDS.map((command) => [command, () => timed(() => runCommand(runspan, command))] as const);
      const found = await alternate(bench.rounds, Object.fromEntries(trials));
      return Object.entries(found).map(([command, ours]) => ({ work: `\`runspan ${command}\``, unit: 'ms', ours }));
    }),
};
