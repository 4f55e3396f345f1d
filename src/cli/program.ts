import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { UserError } from '../model/errors.js';
import { packageFile } from '../model/package-file.js';
import { register as demo } from './commands/demo.js';

/** In the order that `--help` lists them. */
const COMMANDS: ((program: Command) => void)[] = [demo];

export async function main(argv: string[]): Promise<void> {
  const { version, description } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
  const program = new Command('runspan').description(description).version(version).enablePositionalOptions();
  for (const register of COMMANDS) register(program);

  // A reader such as `head` may leave before we are done.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  try {
    await program.parseAsync(argv);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    process.stderr.write(`runspan: ${error.message}\n`);
    process.exitCode = 1;
  }
}
