import type { Command } from 'commander';
import { positiveInteger } from '../arguments.js';
import { createClient, type ReportOptions, reportCommand } from '../client.js';
import { setAsideTable } from '../print/doctor.js';
import { plural } from '../print/format.js';
import { note, output } from '../print/output.js';
import { plain } from '../print/text.js';

const REPLAY_TIMEOUT_MS = 600_000;

export function register(program: Command): void {
  const setAside = program.command('set-aside').description('list or replay requests that could not be delivered');
  reportCommand(setAside, 'list', 'list them, newest first', { isDefault: true }).action(list);
  reportCommand(setAside, 'replay', 'deliver them again')
    .argument('[ids...]', 'their ids (default: all)', (id, ids: number[] = []) => [...ids, positiveInteger(id)])
    .action(replay);
}

async function list(options: ReportOptions): Promise<void> {
  const reply = await createClient(options).get('/set-aside');
  output(options, reply, ({ entries }) => setAsideTable(entries));
  if (reply.entries.length === 0 && !options.json) note('Nothing is set aside.');
}

async function replay(ids: number[], options: ReportOptions): Promise<void> {
  const client = createClient({ ...options, timeoutMs: REPLAY_TIMEOUT_MS });
  const reply = await client.post('/set-aside/replay', ids.length > 0 ? { ids } : {});
  output(options, reply, ({ delivered, failed }) => [
    `Delivered ${plural(delivered, 'request')}.`,
    ...failed.map(({ id, reason }) => `Request ${id} was not delivered: ${plain(reason)}`),
  ]);
  if (reply.failed.length > 0) process.exitCode = 1;
}
