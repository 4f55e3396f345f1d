import { messageOf, PermanentError } from '../lib/errors.js';
import type { Transaction } from '../store/database.js';
import { addAttachments } from '../store/write/attachments.js';
import { Conflict } from '../store/write/conflict.js';
import { dequeue } from '../store/write/derive-queue.js';
import { loadChunks } from '../store/write/groups.js';
import type { AssetNames } from './asset-names.js';
import { deriveChange, takesChunks } from './derivation.js';
import { Effects, type EventHandler } from './effects.js';
import type { TraceFacts } from './fact-batch.js';
import { FactWriter } from './fact-writer.js';
import { type IngestInput, lockGroups, type PendingGroup } from './groups.js';
import type { Limits } from './limits.js';
import { RunWriter } from './run-writer.js';
import type { TrackingSettings } from './settings.js';
import { inTurn } from './turns.js';

export interface IngestContext {
  /** Brings up to date whatever the conventions depend on. */
  beforeReading?(): Promise<void>;
  isEmbedded?: boolean;
  settings: TrackingSettings;
  limits: Limits;
  onEvents: EventHandler;
}

/** Stored facts are read, derived and written a page of about this much at a time, to bound the memory that they take. */
const PAGE = { facts: 20_000, bytes: 8 * 1024 * 1024 };

/**
 * The write path: lock the groups, derive what the new facts change, save the difference, and record its effects.
 * Returns the runs whose new facts were refused for their size, with '' for facts that are in no run.
 */
export async function ingest(
  transaction: Transaction,
  input: IngestInput,
  context: IngestContext,
  names: AssetNames,
): Promise<string[]> {
  const groups = await lockGroups(transaction, input);
  const { isHistory = false } = input;
  const effects = new Effects(isHistory, names);
  const tooLarge = new Set<string>();
  for (const page of inPages(groups.all)) {
    const facts = new FactWriter();
    const rows = await new RunWriter(transaction, groups, effects, context.settings).load(page);
    const chunks = await loadChunks(
      transaction,
      page.filter(takesChunks).flatMap(({ stored }) => stored.map(({ id }) => id)),
    );
    const refusedAnchors = new Set<string>();
    await inTurn(page, async (group) => {
      const derivation = await deriveChange(transaction, group, chunks, { limits: context.limits, isHistory });
      if (derivation === undefined) return facts.postpone(group);
      const [before, after] = await rows.put(group, derivation);
      const isOvercounted = await effects.count(transaction, group, before, after);
      facts.put(group, derivation, chunks, isOvercounted);
      for (const [fact, runId] of derivation.neighbourhood?.refused ?? []) {
        tooLarge.add(runId);
        if (fact.kind === 'anchor') refusedAnchors.add(fact.id);
      }
    }).catch(blameFacts);
    if (groups.ties.length > 0) {
      for (const tie of groups.ties) input.ties.push(tie);
      throw new Conflict('a run turned out to be in two groups');
    }
    await facts.write(transaction);
    const logAnchors = await addAttachments(transaction, attachmentsOf(page, refusedAnchors));
    await rows.write(logAnchors);
  }
  // A job whose group was merged into another after it was claimed is in none of these, and stays in the queue.
  const done = [...groups.all.flatMap(({ jobs }) => jobs), ...input.jobs.filter(({ groupId }) => groupId === null)];
  await dequeue(
    transaction,
    done.map(({ id }) => id),
  );
  await effects.record(transaction, context.onEvents, input.traces.length === 0);
  return [...tooLarge];
}

/** The database's errors are plain or its own. These three come from reading or deriving facts, and would come again. */
function blameFacts(error: unknown): never {
  if (![TypeError, RangeError, SyntaxError].some((kind) => error instanceof kind)) throw error;
  throw new PermanentError(`deriving a run failed: ${messageOf(error)}`, { cause: error });
}

function* inPages(groups: readonly PendingGroup[]): Generator<PendingGroup[]> {
  let [page, filled]: [PendingGroup[], number] = [[], 0];
  for (const group of groups) {
    page.push(group);
    for (const { isSplit, factCount, factBytes } of group.stored)
      filled += isSplit ? 1 / 20 : Math.max(factCount / PAGE.facts, factBytes / PAGE.bytes);
    if (filled < 1) continue;
    yield page;
    [page, filled] = [[], 0];
  }
  if (page.length > 0) yield page;
}

function attachmentsOf(page: readonly PendingGroup[], refused: ReadonlySet<string>): TraceFacts['attachments'] {
  return page.flatMap(({ traces }) =>
    traces.flatMap(({ attachments }) => attachments.filter(({ anchor }) => !refused.has(anchor))),
  );
}
