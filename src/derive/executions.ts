import { getOrCreate, greatest, least } from '../model/collections.js';
import type { Counters, NodeFact } from '../model/fact.js';
import type { RunNode } from '../model/node.js';
import { type CheckStatus, isFinal, type Status } from '../model/status.js';
import { byTime, mergeFacts } from './merge-facts.js';
import { isLogged, type Placed } from './span-index.js';

/** One go at a node: an attempt, or one of several calls. */
export interface Execution {
  fact: NodeFact;
  sources: Placed<NodeFact>[];
  /** A later attempt took its place, so it does not count. */
  superseded: boolean;
}

/** Each fact's execution. Containers are added before what they contain. */
export type ExecutionIndex = Map<Placed, Execution>;

/** Sorts the facts about one node into executions, oldest first. */
export function executionsOf(sources: readonly Placed<NodeFact>[], index: ExecutionIndex): Execution[] {
  const executions = splitSources(sources).map((group): Execution => {
    const execution = { fact: mergeFacts(group.map(({ fact }) => fact)), sources: group, superseded: false };
    for (const placed of group) index.set(placed, execution);
    return execution;
  });
  if (executions.length < 2) return executions;

  executions.sort((a, b) => (a.fact.attempt ?? 0) - (b.fact.attempt ?? 0) || byTime(a.fact, b.fact));
  const last = executions.at(-1) as Execution;
  const isRerun = containerOf(last, index)?.superseded === false;
  for (const execution of executions.slice(0, -1)) {
    const inOldAttempt = isRerun && containerOf(execution, index)?.superseded === true;
    execution.superseded = inOldAttempt || isRetriedBy(execution.fact, last.fact);
  }
  return executions;
}

export function containerOf({ sources }: Execution, index: ExecutionIndex): Execution | undefined {
  const container = sources.find((placed) => placed.container)?.container;
  return container && index.get(container);
}

/** Without attempt numbers, a go that follows a failure is a retry, and one that follows a success is more work. */
function isRetriedBy(earlier: NodeFact, later: NodeFact): boolean {
  if (earlier.attempt !== undefined && later.attempt !== undefined) return earlier.attempt < later.attempt;
  const cameBefore = (earlier.finishedAt ?? earlier.startedAt ?? 0) <= (later.startedAt ?? later.finishedAt ?? 0);
  return cameBefore && (earlier.kind === 'run' || (earlier.status !== 'SUCCESS' && earlier.status !== 'PASS'));
}

function splitSources(sources: readonly Placed<NodeFact>[]): Placed<NodeFact>[][] {
  if (sources.length < 2) return sources.map((placed) => [placed]);
  const spans = sources.filter(({ fact }) => !isLogged(fact));
  const observed = spans.filter(({ fact }) => fact.certainty !== 'implied');
  const groups = new Map<number | string | undefined, Placed<NodeFact>[]>();
  const bySpan = new Map<string | undefined, Placed<NodeFact>[]>();
  for (const placed of (observed.length > 0 ? observed : spans).sort((a, b) => byTime(a.fact, b.fact))) {
    const group = getOrCreate(groups, placed.fact.attempt ?? placed.fact.spanId, () => []);
    group.push(placed);
    bySpan.set(placed.fact.spanId, group);
  }

  const all = [...groups.values()];
  const logs = sources.filter(({ fact }) => isLogged(fact)).sort((a, b) => byTime(a.fact, b.fact));
  for (const placed of logs) {
    const { attempt, spanId } = placed.fact;
    const ownSpan = spanId === undefined ? undefined : bySpan.get(spanId);
    let group =
      attempt === undefined
        ? (ownSpan ?? groupAt(all, placed))
        : (groups.get(attempt) ?? unnumbered(ownSpan ?? all[attempt - 1]));
    if (group === undefined) {
      group = [];
      all.push(group);
    }
    group.push(placed);
    if (attempt !== undefined) groups.set(attempt, group);
  }
  return all;
}

function unnumbered(group: Placed<NodeFact>[] | undefined): Placed<NodeFact>[] | undefined {
  return group?.every(({ fact }) => fact.attempt === undefined) ? group : undefined;
}

/** The execution that a log record speaks of, or none if it starts a retry in a span of its own. */
function groupAt(groups: readonly Placed<NodeFact>[][], log: Placed<NodeFact>): Placed<NodeFact>[] | undefined {
  const time = log.fact.loggedAt ?? 0;
  const group = groups.findLast(([first]) => (first?.fact.startedAt ?? 0) <= time) ?? groups[0];
  const first = group?.[0]?.fact;
  const { kind, status, spanId } = log.fact;
  const inOwnSpan = spanId !== undefined && log.parent?.fact.spanId !== spanId;
  const followsFailure = first?.status === 'FAILED' && (first.finishedAt ?? Infinity) <= time;
  return kind === 'step' && !isFinal(status) && inOwnSpan && followsFailure ? undefined : group;
}

/** Of several executions that all count, the first of these speaks for the node. */
const PRECEDENCE: (Status | CheckStatus)[] = [
  'FAILED',
  'FAIL',
  'CANCELLED',
  'LOST',
  'RUNNING',
  'WARN',
  'SUCCESS',
  'PASS',
  'UNKNOWN',
  'SKIPPED',
  'PENDING',
];

export function durationOf({ duration, startedAt, finishedAt }: NodeFact): number | undefined {
  if (duration !== undefined) return duration >= 0 ? duration : undefined;
  if (startedAt === undefined || finishedAt === undefined || finishedAt < startedAt) return undefined;
  return (finishedAt - startedAt) / 1e6;
}

export function addCounters(sum: Counters | undefined, more: Counters | undefined): Counters | undefined {
  if (sum === undefined || more === undefined) return sum ?? more;
  // Spreading first makes every name an own property, so that `__proto__` and `constructor` are names like any other.
  const total = { ...sum, ...more };
  for (const name in more) if (Object.hasOwn(sum, name)) total[name] = (sum[name] ?? 0) + (more[name] ?? 0);
  return total;
}

/** One fact for a node with at least one execution: the leading one's, with the times and counters of all that count. */
export function combine(executions: readonly Execution[]): NodeFact {
  if (executions.length === 1) return (executions[0] as Execution).fact;
  const counted = executions.filter(({ superseded }) => !superseded).map(({ fact }) => fact);
  const leading = counted.reduce((a, b) => (PRECEDENCE.indexOf(b.status) <= PRECEDENCE.indexOf(a.status) ? b : a));
  const combined: NodeFact = { ...leading, stats: undefined, duration: undefined };
  for (const fact of counted) {
    combined.startedAt = least(combined.startedAt, fact.startedAt);
    if (isFinal(leading.status)) combined.finishedAt = greatest(combined.finishedAt, fact.finishedAt);
    combined.stats = addCounters(combined.stats, fact.stats);
    const duration = durationOf(fact);
    if (duration !== undefined && fact.kind !== 'run') combined.duration = (combined.duration ?? 0) + duration;
  }
  return combined;
}

export const CYCLE_PROBLEM = 'the span is its own ancestor';

/** The row for a step, asset or check, less what depends on its place in the run. */
export function rowOf(kind: RunNode['kind'], name: string, fact: NodeFact, executions: readonly Execution[]): RunNode {
  const { watermark, ...load } = fact.load ?? {};
  const inCycle = executions.some(({ sources }) => sources.some((placed) => placed.inCycle));
  const superseded = executions.reduce((count, execution) => count + Number(execution.superseded), 0);
  return {
    kind,
    name,
    status: fact.status,
    inferred: fact.certainty === 'implied',
    attempts: fact.status === 'PENDING' ? 0 : Math.max(fact.attempt ?? 1, superseded + 1),
    step: undefined,
    asset: undefined,
    startedAt: fact.startedAt,
    finishedAt: fact.finishedAt,
    duration: durationOf(fact),
    watermark: kind === 'asset' ? watermark : undefined,
    error: fact.error,
    traceId: fact.traceId,
    spanId: fact.spanId,
    stats: fact.stats,
    upstreams: undefined,
    attributes: fact.attributes,
    detail: {
      path: undefined,
      planOrder: undefined,
      attempts:
        executions.length > 1
          ? executions.map(({ fact: { status, startedAt, finishedAt, error, spanId } }) => ({
              status,
              startedAt,
              finishedAt,
              error,
              spanId,
            }))
          : undefined,
      progressDone: fact.progressDone,
      progressTotal: fact.progressTotal,
      exception: fact.exception,
      load: fact.load && load,
      inputs: fact.inputs,
      problems: inCycle ? [...(fact.problems ?? []), CYCLE_PROBLEM] : fact.problems,
    },
  };
}
