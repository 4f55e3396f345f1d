import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { copyEmbeddedTemplate } from '../support/database.js';

// Each sync of package.json marks a step in the trace.
const PROGRAM = `
  import { fsyncSync, openSync } from 'node:fs';
  import { pino } from 'pino';
  import { openDatabase } from './dist/src/store/open.js';
  const database = await openDatabase({ dataDir: process.argv[1], logger: pino() });
  const mark = openSync('package.json');
  for (const step of ['CREATE TABLE items (id integer)', 'INSERT INTO items VALUES (1)', 'SELECT 1', 'CHECKPOINT']) {
    await database.query(step);
    fsyncSync(mark);
  }
  await database.close();`;

test('a commit syncs the log before it returns, and a checkpoint syncs the tables', async () => {
  const dataDir = mkdtempSync(join(tmpdir(), 'runspan-test-'));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  await copyEmbeddedTemplate(dataDir);
  const trace = join(dataDir, 'trace');
  const node = [process.execPath, '--input-type=module', '--eval', PROGRAM, dataDir];
  execFileSync('strace', ['-f', '--seccomp-bpf', '-y', '-e', 'trace=fsync', '-o', trace, ...node]);

  const [, insert, select, checkpoint] = readFileSync(trace, 'utf8').split('package.json');
  expect(insert).toMatch(/fsync\(\d+<.*pg_wal\/[0-9A-F]{24}>/);
  expect(select).not.toContain('pg_wal');
  expect(checkpoint).toMatch(/fsync\(\d+<.*base\/\d+\/\d+>/);
  expect(checkpoint).toContain('pg_control');
});
