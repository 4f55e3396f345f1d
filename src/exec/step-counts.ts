import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * A step's output passes through the `runspan exec` around it, which cannot tell it from its own command's. So steps
 * note their counters in a file that the outer one names in this variable, as lines of `[name, amount]`.
 */
export const STEP_COUNTS_VARIABLE = 'RUNSPAN_STEP_COUNTS';

/** Makes the file, for as long as this process lives. With nowhere to write, the command must still run. */
export function createStepCounts(): string | undefined {
  const path = join(tmpdir(), `runspan-steps-${randomUUID()}`);
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch {
    return undefined;
  }
  process.once('exit', () => rmSync(path, { force: true }));
  return path;
}

export function noteStepCounts(path: string | undefined, counts: Iterable<readonly [string, number]>): void {
  if (!path) return;
  const lines = [...counts].map((count) => `${JSON.stringify(count)}\n`).join('');
  try {
    if (existsSync(path)) appendFileSync(path, lines);
  } catch {
    // The file is another user's, or the disk is full. The command must still run.
  }
}

/** What all attempts of all steps have printed, by counter. */
export function readStepCounts(path: string | undefined): ReadonlyMap<string, number> {
  const totals = new Map<string, number>();
  if (!path) return totals;
  try {
    for (const line of readFileSync(path, 'utf8').split('\n').slice(0, -1)) {
      const [name, amount] = JSON.parse(line) as [string, number];
      totals.set(name, (totals.get(name) ?? 0) + amount);
    }
  } catch {
    // Something has cleaned the temporary folder.
  }
  return totals;
}
