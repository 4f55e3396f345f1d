import { noteClockErrors } from '../derive/clock.js';
import { type DerivedGroup, type DerivedRun, deriveGroup } from '../derive/derive-group.js';
import { patchTotals, totalsOf } from '../derive/patch-run.js';
import type { Fact } from '../model/fact.js';
import type { RunTotals } from '../model/run.js';
import type { Transaction } from '../store/database.js';
import { largestRun } from '../store/write/branches.js';
import { decodeChunk, isCurrentChunk } from '../store/write/fact-chunk.js';
import type { StoredGroup } from '../store/write/groups.js';
import type { PendingGroup } from './groups.js';
import { type Limits, sizeOf } from './limits.js';
import { Neighbourhood, type NeighbourhoodOptions, TooCostly } from './neighbourhood.js';

/** A run without the new facts and with them. Either is missing where the run does not exist. */
export interface RunChange {
  runId: string;
  before: DerivedRun | undefined;
  after: DerivedRun | undefined;
  /** Otherwise `before` and `after` have the run's true row, but only some of its nodes. */
  isWhole: boolean;
  totals: RunTotals | undefined;
  /** Of its facts, in a split group. */
  size: number;
}

export interface Derivation {
  before: DerivedGroup;
  after: DerivedGroup;
  runs: RunChange[];
  /** The facts that were in the group's chunks. */
  inChunks: ReadonlySet<Fact>;
  /** Set for a group that is, or now becomes, split into branches. */
  neighbourhood: Neighbourhood | undefined;
}

/** A derivation that reads more than this beyond its own new facts is costly. */
export const CHEAP_SIZE = 2000;
const MOST_WAITING = 20_000;

/** Whether the facts in a split group's chunks, which are waiting, are to be derived now. */
export function takesChunks({ stored, jobs }: PendingGroup): boolean {
  return !stored[0]?.isSplit || stored.length > 1 || jobs.some(({ runId }) => runId === null);
}

/**
 * Derives what the new facts change. Undefined where that is costly and the group has just had a costly derivation: the
 * facts then wait, so that one huge step takes a bounded share of the time. History never waits, because it would
 * then be counted and raised like any other fact.
 */
export async function deriveChange(
  transaction: Transaction,
  group: PendingGroup,
  chunks: ReadonlyMap<number, string[]>,
  { limits, isHistory }: { limits: Limits; isHistory: boolean },
): Promise<Derivation | undefined> {
  const [derived, waiting]: [Fact[], Fact[]] = [[], []];
  for (const stored of group.stored) {
    const facts = (chunks.get(stored.id) ?? []).flatMap((chunk) => readChunk(chunk, stored));
    const firstWaiting = stored.isSplit ? 0 : facts.length - stored.underivedCount;
    for (const [index, fact] of facts.entries()) (index < firstWaiting ? derived : waiting).push(fact);
  }
  const fresh = waiting.concat(group.traces.flatMap(({ facts }) => facts));
  const inChunks = new Set(derived.concat(waiting));
  if (!needsSplit(group, sizeOf(derived) + sizeOf(fresh), limits))
    return { ...deriveWhole(derived, fresh), inChunks, neighbourhood: undefined };

  const [head] = group.stored;
  const mayWait =
    !isHistory && head && !takesChunks(group) && group.jobs.length === 0 && head.underivedCount < MOST_WAITING;
  const options: NeighbourhoodOptions = {
    groupId: group.id,
    isSplit: head?.isSplit ?? false,
    unsplit: derived,
    fresh,
    wholeRuns: group.jobs.flatMap(({ runId }) => runId ?? []),
    limits,
    mayRefuse: waiting.length === 0,
    budget: mayWait && Date.now() < (head.restsUntil ?? 0) ? CHEAP_SIZE + 2 * fresh.length : Infinity,
  };
  let neighbourhood = await deriveInBudget(transaction, options);
  // Facts that have waited can no longer be refused, so none may wait that could take a run past its limit.
  if (neighbourhood === undefined && (await mayOverfill(transaction, head as StoredGroup, fresh, limits)))
    neighbourhood = await deriveInBudget(transaction, { ...options, budget: Infinity });
  if (neighbourhood === undefined) return undefined;
  const runs = neighbourhood.changedRuns().map((runId) => changeIn(neighbourhood, runId));
  return { before: neighbourhood.before.group, after: neighbourhood.after.group, runs, inChunks, neighbourhood };
}

async function deriveInBudget(
  transaction: Transaction,
  options: NeighbourhoodOptions,
): Promise<Neighbourhood | undefined> {
  try {
    return await new Neighbourhood(transaction, options).derive();
  } catch (error) {
    if (error instanceof TooCostly) return undefined;
    throw error;
  }
}

/** Which run the facts are of is not known yet, so they are all taken to be of the group's largest. */
async function mayOverfill(
  transaction: Transaction,
  { id, underivedCount, factBytes }: StoredGroup,
  fresh: readonly Fact[],
  limits: Limits,
): Promise<boolean> {
  const { size, bytes } = await largestRun(transaction, id);
  return size + underivedCount + sizeOf(fresh) > limits.run || bytes + factBytes >= limits.runBytes;
}

/** Facts of the first release say nothing of a wrong clock, and the group's last arrival is the nearest to theirs. */
function readChunk(chunk: string, { heardAt }: StoredGroup): Fact[] {
  const facts = decodeChunk(chunk);
  if (!isCurrentChunk(chunk)) noteClockErrors(facts, heardAt * 1000);
  return facts;
}

function needsSplit({ stored, traces }: PendingGroup, size: number, limits: Limits): boolean {
  const bytes = stored.reduce((sum, { factBytes }) => sum + factBytes, 0);
  const isGrowing = stored.length > 0 && traces.length > 0;
  return stored[0]?.isSplit || size > (isGrowing ? limits.small : limits.unsplit) || bytes > limits.unsplitBytes;
}

function deriveWhole(stored: Fact[], fresh: Fact[]): Pick<Derivation, 'before' | 'after' | 'runs'> {
  const before = deriveGroup(stored);
  const after = fresh.length > 0 ? deriveGroup(stored.concat(fresh)) : before;
  const runs = [...new Set([...before.runs.keys(), ...after.runs.keys()])].map(
    (runId): RunChange => ({
      runId,
      before: before.runs.get(runId),
      after: after.runs.get(runId),
      isWhole: true,
      totals: undefined,
      size: 0,
    }),
  );
  return { before, after, runs };
}

function changeIn(neighbourhood: Neighbourhood, runId: string): RunChange {
  const [before, after] = [neighbourhood.before, neighbourhood.after].map(({ group }) => group.runs.get(runId));
  const { size = 0, totals: stored } = neighbourhood.totals.get(runId) ?? {};
  if (neighbourhood.isWhole(runId) || !stored || !after)
    return { runId, before, after, isWhole: true, totals: after && totalsOf(after), size };
  const totals = patchTotals(stored, before, after);
  const { shape } = after.run;
  return {
    runId,
    before: {
      ...after,
      nodes: [],
      quality: [],
      ...before,
      run: { ...stored.run, shape: before?.run.shape ?? { ...shape, steps: [] } },
    },
    after: { ...after, run: { ...totals.run, shape } },
    isWhole: false,
    totals,
    size,
  };
}
