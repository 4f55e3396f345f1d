import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { encodeSpans } from '../support/encode.js';
import { startServer } from '../support/server.js';
import { span } from '../support/telemetry.js';
import { temporaryDirectory } from './harness.js';

test('the reply is written only after the request is synced', async () => {
  const trace = join(temporaryDirectory(), 'trace');
  // Each sync is slowed, so a reply that did not wait for it would come first.
  const calls = ['-e', 'trace=fdatasync,pwrite64,pwritev,write,writev', '-e', 'inject=fdatasync:delay_enter=200000'];
  const server = await startServer({ wrapper: ['strace', '-D', '-f', '-y', '-s', '5000', '-o', trace, ...calls] });
  onTestFinished(server.stop);
  await server.post('traces', encodeSpans([span({ name: 'the-marked-span' })]));
  await expect.poll(() => readFileSync(trace, 'latin1')).toContain('HTTP/1.1 200');

  const lines = readFileSync(trace, 'latin1').split('\n');
  const written = lines.findIndex((line) => /data\.mdb.*the-marked-span/.test(line));
  const replied = lines.findIndex((line) => line.includes('HTTP/1.1 200'));
  expect(written).toBeGreaterThan(-1);
  expect(lines.slice(written, replied).filter((line) => /fdatasync.*= 0/.test(line))).not.toEqual([]);
});
