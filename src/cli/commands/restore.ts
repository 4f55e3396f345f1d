import type { Command } from 'commander';
import { addDatabaseFlags, loadDatabaseConfig, transfer } from '../direct-database.js';

export function register(program: Command): void {
  addDatabaseFlags(program.command('restore'))
    .description('load a backup into an empty database')
    .argument('<file>', 'a file written by "runspan backup"')
    .action(run);
}

async function run(file: string, _: unknown, command: Command): Promise<void> {
  const [config, { readBackupHeader }, { restore }] = await Promise.all([
    loadDatabaseConfig(command),
    import('../../store/backup/file.js'),
    import('../../store/backup/restore.js'),
  ]);
  // A wrong file name should not leave a new data directory behind.
  await readBackupHeader(file);
  const summary = await transfer(config, (database) => restore(database, file));
  process.stdout.write(`Restored from ${file}\n${summary}\n`);
}
