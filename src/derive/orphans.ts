import { getOrCreate, greatest, groupBy, least, only } from '../model/collections.js';
import type { Fact, NodeFact } from '../model/fact.js';
import { qualifiedIdentity, type RunIdentity, UNNAMED_PIPELINE } from './run-identity.js';
import { isLogged, isNode, type Placed } from './span-index.js';

/** Facts under one span that we do not have: it is an ordinary span, or has yet to end. */
interface Brood {
  missingSpan: string | undefined;
  members: Placed[];
  start: number | undefined;
  end: number | undefined;
}

interface Interval {
  node: Placed<NodeFact>;
  start: number;
  end: number;
}

/** With more nodes than this running at once, time says nothing, and looking would take quadratic time. */
const MAX_CONCURRENT_NODES = 200;

/**
 * Places facts whose chain of parents is broken: in the only node that contains them in time, or else in their
 * trace's only run. What is ambiguous is left. Returns whether there were any.
 */
export function adoptOrphans(placed: readonly Placed[], share: (identity: RunIdentity) => RunIdentity): boolean {
  if (!placed.some(isOrphan)) return false;
  for (const [traceId, inTrace] of groupBy(placed, ({ fact }) => fact.traceId)) {
    const orphans = inTrace.filter(isOrphan);
    if (traceId === undefined || orphans.length === 0) continue;
    const runs = [...new Set(inTrace.flatMap(({ run }) => run ?? []))];
    const founder = runs.length === 0 ? orphans.find(({ fact }) => foundsRun(fact))?.fact : undefined;
    if (founder) {
      const pipeline = founder.pipeline ?? founder.service ?? UNNAMED_PIPELINE;
      runs.push(share(qualifiedIdentity(traceId, pipeline, founder.environment)));
    }
    adoptInTrace(broods(orphans), intervals(inTrace), only(runs));
  }
  return true;
}

function isOrphan({ fact, parent, run }: Placed): boolean {
  if (fact.kind === 'trigger' || (parent !== undefined && parent.fact.kind !== 'trigger')) return false;
  // A step that names its run needs no more: of two that run in parallel, one often contains the other in time.
  return run === undefined || (fact.kind !== 'run' && fact.kind !== 'step' && missingSpan(fact) !== undefined);
}

function missingSpan(fact: Fact): string | undefined {
  return isLogged(fact) ? (fact.parentSpanId ?? fact.spanId) : fact.parentSpanId;
}

/** A run's start with no id, or a root span that names its pipeline, makes a run of its trace. */
function foundsRun(fact: Fact): boolean {
  return fact.kind === 'run' || (!isLogged(fact) && fact.parentSpanId === undefined && fact.pipeline !== undefined);
}

function broods(orphans: readonly Placed[]): Brood[] {
  const bySpan = new Map<string | Placed, Brood>();
  for (const orphan of orphans) {
    const span = missingSpan(orphan.fact);
    const brood = getOrCreate<string | Placed, Brood>(bySpan, span ?? orphan, () => ({
      missingSpan: span,
      members: [],
      start: undefined,
      end: undefined,
    }));
    const [start, end] = timesOf(orphan.fact);
    brood.members.push(orphan);
    brood.start = least(brood.start, start);
    brood.end = greatest(brood.end, end);
  }
  return [...bySpan.values()].sort((a, b) => (a.start ?? 0) - (b.start ?? 0));
}

function timesOf(fact: Fact): [number | undefined, number | undefined] {
  if (fact.kind === 'anchor') return [fact.at, fact.at];
  return fact.kind === 'trigger'
    ? [undefined, undefined]
    : [fact.startedAt ?? fact.finishedAt, fact.finishedAt ?? fact.startedAt];
}

function intervals(inTrace: readonly Placed[]): Interval[] {
  const found: Interval[] = [];
  for (const node of inTrace) {
    if (!isNode(node) || node.run === undefined || isLogged(node.fact) || node.fact.parentSpanId === node.fact.spanId)
      continue;
    const { kind, startedAt: start, finishedAt: end } = node.fact;
    if (kind !== 'check' && start !== undefined && end !== undefined) found.push({ node, start, end });
  }
  return found.sort((a, b) => b.start - a.start);
}

/** Sweeps through time. `upcoming` is latest first, and is used up. */
function adoptInTrace(sorted: readonly Brood[], upcoming: Interval[], onlyRun: RunIdentity | undefined): void {
  let open: Interval[] = [];
  let credit = upcoming.length;
  for (const { missingSpan: span, members, start, end } of sorted) {
    let around: Placed<NodeFact>[] = [];
    if (start !== undefined && end !== undefined) {
      while ((upcoming.at(-1)?.start ?? Infinity) <= start) open.push(upcoming.pop() as Interval);
      // A long list is pruned only now and then, so that each brood pays for a bounded share of it.
      credit += MAX_CONCURRENT_NODES;
      if (credit >= open.length) {
        credit -= open.length;
        open = open.filter((interval) => interval.end >= start);
      }
      if (open.length <= MAX_CONCURRENT_NODES) {
        // A sibling is no container.
        around = open.filter((each) => each.end >= end && each.node.fact.parentSpanId !== span).map(({ node }) => node);
      }
    }
    for (const member of members) adopt(member, around, onlyRun);
  }
}

function adopt(orphan: Placed, around: readonly Placed<NodeFact>[], onlyRun: RunIdentity | undefined): void {
  orphan.run ??= onlyRun ?? only([...new Set(around.map(({ run }) => run))]);
  const { kind } = orphan.fact;
  if (orphan.run === undefined || kind === 'run' || kind === 'step') return;
  const candidates = around.filter(({ run, fact }) => run === orphan.run && fact.kind !== 'run' && fact.kind !== kind);
  const outer = new Set(candidates.map(({ container }) => container));
  orphan.container = only(candidates.filter((candidate) => !outer.has(candidate)));
}
