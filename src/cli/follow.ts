import { setTimeout as sleep } from 'node:timers/promises';
import { isFinal } from '../model/status.js';
import { ApiError } from './client.js';
import * as format from './print/format.js';
import { note, printPart } from './print/output.js';
import { logLines, type ShownRun } from './print/run.js';
import { runTitle } from './print/runs.js';
import { colors, plain, plainJson } from './print/text.js';

const POLL_MS = 1000;

interface News {
  /** The same news again has the same key. */
  key: string;
  at: string;
  lines(): string[];
}

function newsOf({ run, nodes, logs }: ShownRun): News[] {
  const now = new Date().toISOString();
  const report = (id: string, at: string, parts: (string | null | false)[]): News => {
    const text = parts.filter(Boolean).join('  ');
    return { key: id + text, at, lines: () => [`${colors.dim(format.clock(at))} ${text}`] };
  };
  const runProgress = format.progress(run.progress_done, run.progress_total);
  const ofNodes = nodes
    .filter(({ status }) => status !== 'PENDING')
    .map((node) => {
      const progress = node.status === 'RUNNING' && format.progress(node.progress_done, node.progress_total);
      return report(node.id, node.finished_at ?? (progress ? now : (node.started_at ?? now)), [
        format.status(node.status),
        plain(node.kind === 'step' ? node.name : `${node.kind} ${node.name}`),
        node.attempts > 1 && `attempt ${node.attempts}`,
        progress,
        isFinal(node.status) && format.duration(node.duration_seconds),
      ]);
    });
  return [
    ...ofNodes,
    ...(runProgress ? [report('run', now, [format.status('RUNNING'), runProgress])] : []),
    ...logs.map((entry) => ({ key: JSON.stringify(entry), at: entry.ts, lines: () => logLines(entry) })),
  ].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}

/** Prints what changes in a run, a line at a time, and gives the run once it has ended. */
export async function follow(first: ShownRun, fetchAgain: () => Promise<ShownRun>, json: boolean): Promise<ShownRun> {
  if (!json && isFinal(first.run.status)) return first;
  if (!json) await printPart(`${runTitle(first.run)}\n`);
  let printed = new Set<string>();
  for (let shown = first; ; shown = await fetchPatiently(fetchAgain)) {
    const news = newsOf(shown);
    const fresh = news.filter(({ key }) => !printed.has(key));
    const ended = isFinal(shown.run.status);
    const jsonLines = fresh.length > 0 || ended || shown === first ? [plainJson(shown)] : [];
    const lines = json ? jsonLines : [...fresh.flatMap((item) => item.lines()), ...(ended ? [''] : [])];
    printed = new Set(news.map(({ key }) => key));
    const readerStays = await printPart(lines.map((line) => `${line}\n`).join(''));
    if (ended || !readerStays) return shown;
  }
}

/** A run outlasts a restart of the server or its database, and so does following it. */
async function fetchPatiently(fetchAgain: () => Promise<ShownRun>): Promise<ShownRun> {
  for (let tries = 0; ; tries++) {
    await sleep(POLL_MS);
    try {
      return await fetchAgain();
    } catch (error) {
      if (!(error instanceof ApiError) || (error.status ?? 503) < 502) throw error;
      if (tries === 0) note(`Still trying: ${error.message}`);
    }
  }
}
