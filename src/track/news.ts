import type { Branch } from '../derive/run-tree.js';
import { foldMapped, type RunNode } from '../model/node.js';
import type { Run } from '../model/run.js';
import type { RunEvent } from '../model/run-event.js';
import { isFinal, type Status, type StatusSource } from '../model/status.js';
import {
  addTotal,
  advance,
  DURATION_BUCKETS,
  type KeyedSummary,
  type Summary,
  type SummaryKey,
  summaryId,
} from '../model/summary.js';
import type { Micros } from '../model/telemetry.js';
import type { Transaction } from '../store/database.js';
import { addSummaryChanges } from '../store/write/summaries.js';
import type { Ledger } from './ledger.js';

export type EventHandler = (transaction: Transaction, events: RunEvent[]) => Promise<void>;

type RunName = Pick<Run, 'runId' | 'pipeline' | 'environment'>;

export interface Ending {
  status: Status;
  statusSource: StatusSource;
  startedAt: Micros;
  finishedAt: Micros | undefined;
}

/** What one transaction adds to the summaries, and the events it raises. */
export class News {
  private readonly changes = new Map<string, KeyedSummary>();
  private readonly events: RunEvent[] = [];

  /** Makes the pipeline known, so that its series exist at zero before its first outcome. */
  runSeen({ pipeline, environment }: RunName): Summary {
    return this.summary({ kind: 'pipeline', environment, owner: '', name: pipeline });
  }

  /** `announced` is the statuses that this run has already been counted with. Returns it with this one. */
  runEnded(run: RunName, { status, statusSource, startedAt, finishedAt }: Ending, announced: string): string {
    const summary = this.runSeen(run);
    const at = finishedAt ?? startedAt;
    const seconds =
      finishedAt !== undefined && finishedAt >= startedAt && status !== 'SKIPPED' ? (at - startedAt) / 1e6 : undefined;
    advance(summary, 'status', [at, status]);
    if (seconds !== undefined) advance(summary, 'duration', [at, seconds]);
    if (status === 'SUCCESS') advance(summary, 'success', [at, run.runId]);
    if (announced.split(' ').includes(status)) return announced;

    addTotal(summary, status, 1);
    if (announced === '' && seconds !== undefined) {
      addTotal(summary, 'seconds', seconds);
      addTotal(summary, `le:${DURATION_BUCKETS.find((bound) => seconds <= bound) ?? Infinity}`, 1);
    }
    this.events.push({ type: 'run_finished', ...about(run), status, statusSource });
    return `${announced} ${status}`.trim();
  }

  /** `changed` is whether the node's row is new or different. */
  nodeDerived(run: Run, { row, leaf, executions }: Branch, changed: boolean, ledger: Ledger): void {
    // Counted under a pipeline's stand-in name, a step would be counted again under its real one.
    if (row.kind === 'quality' || (row.kind === 'step' && run.provisional)) return;
    const owner = row.kind === 'step' ? run.pipeline : (row.asset ?? '');
    const key: SummaryKey = {
      kind: row.kind,
      environment: run.environment,
      owner,
      name: row.kind === 'step' ? foldMapped(leaf) : leaf,
    };
    const id = summaryId(key);
    const count = (total: string, amount: number): boolean => {
      const isNew = ledger.isNew(`${id}\0${total}\0${amount}`);
      if (isNew) addTotal(this.summary(key, id), total, amount);
      return isNew;
    };

    let counted = false;
    for (const { fact } of executions) {
      const status = executions.length === 1 ? row.status : fact.status;
      if (!isFinal(status) || status === 'UNKNOWN') continue;
      if (count(status, 1)) counted = true;
      if (status === 'FAILED' && row.kind === 'step')
        this.raise({ type: 'step_failed', ...about(run), step: row.name }, leaf, ledger);
      const rows = fact.stats?.rows_written;
      if (rows && status === 'SUCCESS') count('rows', rows);
    }
    for (let attempt = 1; attempt < row.attempts && row.kind === 'step'; attempt += 1) count('retries', 1);
    if (row.status === 'FAIL')
      this.raise({ type: 'check_failed', ...about(run), asset: row.asset, check: leaf }, id, ledger);
    if (changed || counted) advanceLatest(this.summary(key, id), run, row);
  }

  qualityChanged({ environment }: Run, { name, finishedAt, stats }: RunNode): void {
    if (finishedAt === undefined || stats?.score === undefined) return;
    advance(this.summary({ kind: 'asset', environment, owner: '', name }), 'quality', [finishedAt, stats.score]);
  }

  async publish(transaction: Transaction, onEvents: EventHandler): Promise<void> {
    await addSummaryChanges(transaction, [...this.changes.values()]);
    if (this.events.length > 0) await onEvents(transaction, this.events);
  }

  private raise(event: RunEvent, subject: string, ledger: Ledger): void {
    if (ledger.isNew(`${event.type}\0${event.runId}\0${subject}`)) this.events.push(event);
  }

  private summary(key: SummaryKey, id: string = summaryId(key)): Summary {
    let change = this.changes.get(id);
    if (change === undefined) {
      change = { ...key, summary: { totals: {}, latest: {} } };
      this.changes.set(id, change);
    }
    return change.summary;
  }
}

function about({ runId, pipeline, environment }: RunName): Pick<RunEvent, 'runId' | 'pipeline' | 'environment'> {
  return { runId, pipeline, environment: environment || undefined };
}

function advanceLatest(
  summary: Summary,
  run: Run,
  { kind, status, finishedAt: at, duration, stats, detail }: RunNode,
): void {
  if (at === undefined || !isFinal(status) || status === 'UNKNOWN') return;
  advance(summary, 'status', [at, status]);
  if (duration !== undefined && kind !== 'check') advance(summary, 'duration', [at, duration]);
  if (status === 'SUCCESS') advance(summary, 'success', [at, run.runId]);
  if (status === 'SUCCESS' && stats?.rows_written !== undefined) advance(summary, 'rows', [at, stats.rows_written]);
  if (kind !== 'asset') return;
  advance(summary, 'pipeline', [at, run.pipeline]);
  if (detail.inputs) advance(summary, 'inputs', [at, detail.inputs]);
}
