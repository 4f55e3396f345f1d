import type { Command } from 'commander';
import { addLatestRunOptions, type Scope } from '../arguments.js';
import { createClient, type ReportOptions, reportCommand } from '../client.js';
import { output } from '../print/output.js';
import { renderReport } from '../print/report.js';
import { chooseRun } from '../requests.js';

export function register(program: Command): void {
  addLatestRunOptions(reportCommand(program, 'report', 'summarise a run, a line for each dataset'))
    .argument('[run]', 'the run (default: the latest)')
    .action(report);
}

async function report(named: string | undefined, options: ReportOptions & Scope): Promise<void> {
  const client = createClient(options);
  const run = await chooseRun(client, named, options);
  output(options, await client.get('/runs/:run/report', { run }), renderReport);
}
