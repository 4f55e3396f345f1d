import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ExecOptions } from '../../exec/exec.js';
import { collect } from '../arguments.js';
import { createClient, urlOption } from '../client.js';
import { plain } from '../print/text.js';

interface ExecFlags extends ExecOptions {
  url: string;
  match: 'any' | 'last';
}

export function register(program: Command): void {
  program
    .command('exec')
    .description('run a command and track it as a run, or as a step of one')
    .usage('--pipeline <name> [options] -- <command> [arguments...]')
    .passThroughOptions()
    .argument('<command>')
    .argument('[arguments...]')
    .option('--pipeline <name>', "the pipeline; inside another exec, the default is that one's", parseName)
    .option('--step <name>', "the step; when joining a run, the default is the command's name", parseName)
    .option('--run-id <id>', 'add a step to this run instead of starting one', parseName)
    .option('--attempt <number>', 'which attempt of the step this is, from 1', parseAttempt)
    .option('--asset <name>', 'the asset that the step writes', parseName)
    .option('--triggered-by <name>', 'what started the run')
    .option('--input <file>', "store the file's MD5 with the run; repeatable", collect)
    .option('--skip-duplicate', 'record a SKIPPED run and exit 0 if the input was already processed')
    .addOption(
      new Option('--match <runs>', 'which successful runs count as having processed it')
        .choices(['any', 'last'])
        .default('any'),
    )
    .option('--heartbeat <seconds>', 'time between heartbeats', parseSeconds, 10)
    .option('--no-counters', 'do not read counters from JSON lines')
    .option('--no-capture', 'give the command our own stdout and stderr: no counters or error text')
    .addOption(
      new Option(
        '--endpoint <url>',
        "the server's OTLP/HTTP address; the default is OTEL_EXPORTER_OTLP_ENDPOINT, else http://localhost:4318",
      ).env('RUNSPAN_ENDPOINT'),
    )
    .addOption(new Option('--send-token <token>', 'for a server that requires one').env('RUNSPAN_SEND_TOKEN'))
    .addOption(urlOption())
    .action(run);
}

function parseName(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError('It is empty.');
}

function parseAttempt(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}

function parseSeconds(text: string): number {
  const seconds = Number(text.replace(/s$/, ''));
  if (seconds >= 0.1 && seconds <= 86_400) return seconds;
  throw new InvalidArgumentError('Give a number of seconds from 0.1 to 86400.');
}

async function run(file: string, args: string[], flags: ExecFlags): Promise<void> {
  const { exec } = await import('../../exec/exec.js');
  const { url, match } = flags;
  const { exitCode, signal } = await exec(file, args, flags, {
    env: { ...process.env, RUNSPAN_URL: url },
    warn: (message) => console.error(`runspan: ${plain(message)}`),
    processedBy: async (input) => {
      const { run: earlier } = await createClient({ url, timeoutMs: 15_000 }).get('/processed', { ...input, match });
      return earlier?.run_id;
    },
  });
  process.exitCode = exitCode;
  // A shell leaves a loop on Ctrl-C only if its command died of the signal.
  if (signal === 'SIGINT') process.once('exit', () => process.removeAllListeners(signal).kill(process.pid, signal));
}
