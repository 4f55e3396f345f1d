import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { lockDataDirectory } from '../../src/app/data-directory.js';
import { copyEmbeddedTemplate, createServerDatabase, silentLogger } from '../support/database.js';
import { runCli, startServer } from '../support/server.js';
import { log, pipeline, span, uuid } from '../support/telemetry.js';

const cwd = mkdtempSync(join(tmpdir(), 'runspan-test-'));
afterAll(() => rmSync(cwd, { recursive: true }));
const runspan = (...args: string[]) => runCli(args, { cwd });

const step = (name: string) => span({ name, parent: 'run', attributes: pipeline({ kind: 'step', rows_written: 5 }) });
const run = span({ name: 'run', attributes: pipeline({ kind: 'run', name: 'orders', run_id: uuid('a') }) });

test('a run moves from a live server to the embedded database and on to another, where tracking goes on', async () => {
  const first = await startServer();
  onTestFinished(() => first.stop());
  await first.send([run, step('extract')], [log({ span: 'extract', body: 'hello' })]);
  const target = await createServerDatabase();
  onTestFinished(target.drop);
  await copyEmbeddedTemplate(join(cwd, 'runspan-data'));

  for (const args of [
    ['backup', 'saved', '--database-url', first.databaseUrl!],
    ['restore', 'saved'],
    ['backup', 'saved', '--force'],
    ['restore', 'saved', '--database-url', target.url],
  ]) {
    expect(await runspan(...args)).toEqual({ code: 0, stdout: expect.stringMatching(/Runs +1\n/), stderr: '' });
  }

  const second = await startServer({ args: ['--database-url', target.url] });
  onTestFinished(() => second.stop());
  const another = span({ name: 'run', trace: 'b', start: 9, attributes: pipeline({ kind: 'run', name: 'orders' }) });
  await second.send([step('load'), another]);
  expect(await second.sql('SELECT total_steps, total_rows FROM runspan.pipeline_runs ORDER BY started_at')).toEqual([
    { total_steps: 2, total_rows: '10' },
    { total_steps: 0, total_rows: null },
  ]);
  expect(await second.sql('SELECT message FROM runspan.pipeline_logs')).toEqual([{ message: 'hello' }]);
}, 120_000);

test('mistakes get one line, and change nothing', async () => {
  await copyEmbeddedTemplate(join(cwd, 'busy'));
  lockDataDirectory(join(cwd, 'busy'), silentLogger);
  const refusals: [string[], RegExp][] = [
    [['backup', 'out', '--data-dir', 'busy'], /in use by another runspan/],
    [['backup', 'busy/lock'], /exists. Pass --force/],
    [['backup', 'out', '--data-dir', 'typo'], /no embedded database in .*typo/],
    [['restore', 'missing', '--data-dir', 'typo'], /missing cannot be read/],
  ];
  for (const [args, message] of refusals) {
    const { code, stderr } = await runspan(...args);
    expect([code, stderr.trimEnd().split('\n')]).toEqual([1, [expect.stringMatching(message)]]);
  }
  expect(['out', 'typo'].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
});
