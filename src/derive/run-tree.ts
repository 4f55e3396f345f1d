import { append } from '../model/collections.js';
import type { Counters, NodeFact } from '../model/fact.js';
import type { RunNode } from '../model/node.js';
import {
  addCounters,
  combine,
  containerOf,
  type Execution,
  type ExecutionIndex,
  executionsOf,
  rowOf,
} from './executions.js';
import type { RunIdentity } from './run-identity.js';
import { isNode, type Placed } from './span-index.js';
import { type Step, StepTree } from './step-tree.js';

/** A row, with what it was made from. */
export interface Branch {
  row: RunNode;
  /** The name that is the same from run to run. */
  leaf: string;
  /** Undefined for a step that is only planned. */
  fact: NodeFact | undefined;
  executions: Execution[];
}

/** One run's nodes, each in its container, with counters and failures carried up the tree. */
export interface RunTree {
  identity: RunIdentity;
  placed: Placed[];
  /** What was said of the run itself. */
  own: NodeFact | undefined;
  ownExecutions: Execution[];
  tree: StepTree;
  steps: Map<Step, Branch>;
  assets: Branch[];
  checks: Branch[];
  stats: Counters | undefined;
  /** Whether a step, asset or check directly in the run failed. */
  holdsFailure: boolean;
}

/** What a node's children hand up to it. */
interface Yield {
  stats: Counters | undefined;
  failed: boolean;
  begun: boolean;
}

export function buildRunTree(identity: RunIdentity, placed: Placed[]): RunTree {
  const nodes = placed.filter(isNode);
  const subjectOf = (node: Placed<NodeFact>): NodeFact => (node.sameAs ?? node).fact;
  const index: ExecutionIndex = new Map();
  const ownExecutions = executionsOf(
    nodes.filter((node) => subjectOf(node).kind === 'run'),
    index,
  );
  const own = ownExecutions.length > 0 ? combine(ownExecutions) : undefined;

  const tree = new StepTree(nodes, own?.plan ?? []);
  const steps = new Map(tree.steps.map((step) => [step, stepBranch(step, executionsOf(step.sources, index))]));

  const assetSources = new Map<string, Placed<NodeFact>[]>();
  const checkSources = new Map<string, Placed<NodeFact>[]>();
  for (const node of nodes) {
    const { kind, name } = subjectOf(node);
    if (kind === 'run' || kind === 'step' || name === '' || node.container?.fact.buildsNothing) continue;
    if (kind === 'asset') append(assetSources, name, node);
    else append(checkSources, `${checkedAsset(node.sameAs ?? node) ?? ''}\0${name}`, node);
  }
  const dataBranch = (kind: 'asset' | 'check', name: string, sources: Placed<NodeFact>[]): Branch => {
    const executions = executionsOf(sources, index);
    if (kind === 'asset') for (const execution of executions) takeWriterStatus(execution, index);
    const fact = combine(executions);
    const row = rowOf(kind, name, fact, executions);
    row.step = stepAround(executions.at(-1)?.sources ?? [], tree)?.name;
    return { row, leaf: name, fact, executions };
  };
  const assets = [...assetSources].map(([name, sources]) => dataBranch('asset', name, sources));
  const checks = [...checkSources].map(([key, sources]) => {
    const [asset, name = ''] = key.split('\0');
    const branch = dataBranch('check', name, sources);
    branch.row.asset = asset || undefined;
    return branch;
  });

  const top = carryUp(tree, steps, [...assets, ...checks], index);
  const stats = overlay(top?.stats, own?.stats);
  return {
    identity,
    placed,
    own,
    ownExecutions,
    tree,
    steps,
    assets,
    checks,
    stats,
    holdsFailure: top?.failed ?? false,
  };
}

/** The step around an asset, check or anchor: the one it names, or else the one its span leads to. */
export function stepAround(sources: readonly Placed[], tree: StepTree): Step | undefined {
  for (const placed of sources) {
    const around = tree.enclosing(placed);
    const { step: name } = placed.fact;
    const step = name === undefined || around?.leaf === name ? around : (tree.find(name, around) ?? around);
    if (step) return step;
  }
  return undefined;
}

/** A check's asset is the one it names, the one it lies in, or the only one that its step says it wrote. */
function checkedAsset({ fact, container }: Placed<NodeFact>): string | undefined {
  return fact.asset ?? (container?.fact.kind === 'asset' ? container.fact.name : container?.fact.asset);
}

/** An asset named on a span with no outcome, such as a worker's, has the outcome that its attempt is known to have. */
function takeWriterStatus(execution: Execution, index: ExecutionIndex): void {
  const { fact } = execution;
  if (fact.status !== 'UNKNOWN' || fact.certainty !== undefined || fact.parentSpanId !== fact.spanId) return;
  execution.fact = { ...fact, status: containerOf(execution, index)?.fact.status ?? fact.status };
}

function stepBranch(step: Step, executions: Execution[]): Branch {
  const fact = executions.length > 0 ? combine(executions) : undefined;
  const row = rowOf(
    'step',
    step.name,
    fact ?? { kind: 'step', source: '', name: step.leaf, status: 'PENDING' },
    executions,
  );
  row.step = step.parent?.name;
  row.detail.path = step.path === step.name ? undefined : step.path;
  row.detail.planOrder = step.planOrder;
  return { row, leaf: step.leaf, fact, executions };
}

function overlay(children: Counters | undefined, own: Counters | undefined): Counters | undefined {
  return children && own ? { ...children, ...own } : (own ?? children);
}

/** A node's counter is its own where it has one, else the sum over its children. Returns what reaches the run. */
function carryUp(tree: StepTree, steps: Map<Step, Branch>, data: Branch[], index: ExecutionIndex): Yield | undefined {
  const yields = new Map<Step | undefined, Yield>();
  const handUp = (to: Step | undefined, stats: Counters | undefined, failed: boolean, begun: boolean): void => {
    const sum = yields.get(to);
    if (sum === undefined) yields.set(to, { stats, failed, begun });
    else
      yields.set(to, { stats: addCounters(sum.stats, stats), failed: sum.failed || failed, begun: sum.begun || begun });
  };
  // A run that is run again keeps the steps it did not repeat, but a step that is retried starts afresh.
  const counts = (execution: Execution): boolean => {
    const container = containerOf(execution, index);
    return !execution.superseded && !(container?.superseded && container.fact.kind !== 'run');
  };

  for (const { executions } of data) {
    for (const { fact, sources } of executions.filter(counts)) {
      handUp(stepAround(sources, tree), fact.stats, fact.status === 'FAILED' || fact.status === 'FAIL', true);
    }
  }
  for (const step of tree.steps.toReversed()) {
    const { row, fact, executions } = steps.get(step) as Branch;
    const inside = yields.get(step);
    row.stats = overlay(inside?.stats, row.stats);
    if (row.status === 'PENDING' && inside?.begun)
      Object.assign(row, { status: 'RUNNING', inferred: true, attempts: 1 });
    if (row.status === 'SUCCESS' && fact?.failsWithChildren && inside?.failed) row.status = 'FAILED';
    if (executions.length === 0 || executions.some(counts)) {
      handUp(step.parent, row.stats, row.status === 'FAILED', row.status !== 'PENDING');
    }
  }
  return yields.get(undefined);
}
