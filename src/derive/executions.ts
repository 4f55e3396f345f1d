import { greatest, least } from '../model/collections.js';
import type { Load, NodeFact } from '../model/fact.js';
import type { RunNode } from '../model/node.js';
import { type CheckStatus, isFinal, type Status } from '../model/status.js';
import { splitIntoGoes } from './attempts.js';
import { addCounters } from './counters.js';
import { byTime, mergeFacts } from './merge-facts.js';
import type { Placed } from './span-index.js';

/** One go at a node: an attempt, or one of several calls. */
export interface Execution {
  fact: NodeFact;
  sources: Placed<NodeFact>[];
  /** A later attempt took its place, so it does not count. */
  superseded: boolean;
}

/** A row, with what it was made from. */
export interface Branch {
  row: RunNode;
  /** The name that is the same from run to run. */
  leaf: string;
  /** Undefined for a step that is only planned. */
  fact: NodeFact | undefined;
  executions: Execution[];
}

/** Each fact's execution. Containers are added before what they contain. */
export type ExecutionIndex = Map<Placed, Execution>;

function executionOf(sources: Placed<NodeFact>[], index: ExecutionIndex): Execution {
  const execution = { fact: mergeFacts(sources.map(({ fact }) => fact)), sources, superseded: false };
  for (const placed of sources) index.set(placed, execution);
  return execution;
}

/** Sorts the facts about one node into executions, oldest first. */
export function executionsOf(sources: Placed<NodeFact>[], index: ExecutionIndex): Execution[] {
  if (sources.length === 1) return [executionOf(sources, index)];
  const executions = splitIntoGoes(sources).map((go) => executionOf(go, index));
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

/**
 * Without attempt numbers, a go that follows a failure is a retry, and one that follows a success is more work.
 * A check that passes does not clear another of the same name, such as the same test of another column.
 */
function isRetriedBy(earlier: NodeFact, later: NodeFact): boolean {
  const isNumbered = earlier.attempt !== undefined && later.attempt !== undefined;
  if (isNumbered && earlier.attempt !== later.attempt) return true;
  if (earlier.kind === 'check' || (isNumbered && earlier.kind !== 'run')) return false;
  const cameBefore = (earlier.finishedAt ?? earlier.startedAt ?? 0) <= (later.startedAt ?? later.finishedAt ?? 0);
  return cameBefore && (earlier.kind === 'run' || earlier.status !== 'SUCCESS');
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

function durationOf({ duration, startedAt, finishedAt }: NodeFact): number | undefined {
  if (duration !== undefined) return duration >= 0 ? duration : undefined;
  if (startedAt === undefined || finishedAt === undefined || finishedAt < startedAt) return undefined;
  return (finishedAt - startedAt) / 1e6;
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

function withoutWatermark({ watermark: _inItsOwnColumn, ...load }: Load): Load {
  return load;
}

export const CYCLE_PROBLEM = 'the span is its own ancestor';

/** The row for a step, asset or check, less what depends on its place in the run. */
export function rowOf(kind: RunNode['kind'], name: string, fact: NodeFact, executions: readonly Execution[]): RunNode {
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
    watermark: kind === 'asset' ? fact.load?.watermark : undefined,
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
      load: fact.load?.watermark === undefined ? fact.load : withoutWatermark(fact.load),
      inputs: fact.inputs,
      problems: inCycle ? [...(fact.problems ?? []), CYCLE_PROBLEM] : fact.problems,
    },
  };
}
