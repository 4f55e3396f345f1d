import { readdirSync, readFileSync } from 'node:fs';

/** Linux counts CPU time in hundredths of a second, whatever its own tick. */
const TICKS_PER_SECOND = 100;

/** A process may end between being listed and being read. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '')) return '';
    throw error;
  }
}

/** From utime on: user, system, and the same for children that have ended. */
function secondsIn(statPath: string, fields: 2 | 4): number {
  const stat = readProc(statPath);
  const afterName = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return afterName.slice(11, 11 + fields).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

/** Of a process and its children, ended ones included: Postgres's backends come and go. */
export function cpuSeconds(pid: number): number {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (thread) => readProc(`${pid}/task/${thread}/children`).match(/\d+/g) ?? [],
  );
  return [pid, ...children].reduce<number>((sum, each) => sum + secondsIn(`${each}/stat`, 4), 0);
}

export function mainThreadCpuSeconds(pid: number): number {
  return secondsIn(`${pid}/task/${pid}/stat`, 2);
}

/** Heap and other anonymous memory. The journal's mapped file is not in it: the kernel can drop that at will. */
export function anonymousMegabytes(pid: number): number {
  return Number(/RssAnon:\s+(\d+)/.exec(readProc(`${pid}/status`))?.[1]) / 1024;
}
