import { nodeId } from '../contract/node-id.js';
import type { Cause, Edge, ImpactReply, TreeNode } from '../contract/run-detail.js';
import { wasInterrupted } from '../derive/cause.js';
import { append } from '../lib/collections.js';
import { reachable } from '../lib/graph.js';
import type { PipelineKey } from '../model/catalogue.js';
import { foldMapped } from '../model/node.js';
import { CUT_SHORT, type Status } from '../model/status.js';
import type { Lineage } from '../store/read/lineage.js';

export interface Steps {
  /** In tree order. */
  nodes: readonly TreeNode[];
  edges: readonly Edge[];
}

export interface StoppedRun extends PipelineKey, Steps {
  status: Status;
  finishedAt: string | null;
  causes: readonly Cause[];
  /** It picks its own steps, so other runs say nothing of what it would have done. */
  selectionVaries: boolean;
}

/** Each list is nearest first. */
export interface Impact {
  blockedSteps: string[];
  /** A step stopped, and nothing shows what would have followed it. */
  mayBlockOthers: boolean;
  /** Those that the run would have loaded, those that failed a check, and what is built from either in any pipeline. */
  assets: Pick<ImpactReply['assets'][number], 'name' | 'effect'>[];
}

function hasBegun({ status }: TreeNode): boolean {
  return status !== 'SKIPPED' && status !== 'PENDING';
}

/** Steps that never began may leave no trace in a failed run, so they are also read from `usual`, the last good one. */
export function findImpact(run: StoppedRun, usual: Steps, lineage: Lineage): Impact {
  const { nodes, causes, environment } = run;
  const isCutShort = CUT_SHORT.includes(run.status);
  const unhandled = causes.filter(({ role, kind }) => role === 'ended' || (role === 'failed' && kind !== 'check'));
  const stopped = [
    ...unhandled.flatMap(({ step }) => (step === null ? [] : nodeId('step', step))),
    ...nodes.flatMap((node) => (isCutShort && wasInterrupted(node, run.finishedAt) ? node.id : [])),
  ];
  const blocked = blockedBy(stopped, run, usual);

  const heldUp = new Set([...stopped, ...blocked.map(({ id }) => id)]);
  const loaded = new Set(
    nodes.flatMap(({ kind, name, status }) => (kind === 'asset' && status === 'SUCCESS' ? name : [])),
  );
  const unloadedHere = nodes.filter(
    ({ kind, status }) => kind === 'asset' && (status === 'FAILED' || (isCutShort && CUT_SHORT.includes(status))),
  );
  // Assets that no step holds are the run's own. A run that failed in an asset or check went on to all that it meant to load.
  const seen = new Set(nodes.map(({ id }) => id));
  const stoppedMidway =
    isCutShort && ['run', 'step'].includes(causes[0]?.kind ?? 'run') && usual.nodes.some(({ id }) => seen.has(id));
  const unreached = [...nodes, ...usual.nodes].filter(
    ({ id, kind, name, parent, status }) =>
      kind === 'asset' &&
      !loaded.has(name) &&
      (run.status === 'LOST' || (parent ? heldUp.has(parent) : stoppedMidway && status === 'SUCCESS' && !seen.has(id))),
  );
  // A run that fell before any step began has held up all that it usually loads.
  const neverBegun = isCutShort && nodes.length === 0 && !run.selectionVaries ? lineage.writtenBy(run) : [];
  const unloaded = [...new Set([...[...unloadedHere, ...unreached].map(({ name }) => name), ...neverBegun])];
  const suspect = [...new Set(causes.flatMap(({ kind, asset }) => (kind === 'check' && asset) || []))];
  const effects = new Map<string, Impact['assets'][number]['effect']>(unloaded.map((name) => [name, 'not_loaded']));
  for (const name of suspect) if (!effects.has(name)) effects.set(name, 'failed_check');
  const skipped = new Set(
    nodes.flatMap(({ kind, name, status }) => (kind === 'asset' && status === 'SKIPPED' ? name : [])),
  );
  for (const name of lineage.downstreamOf([...effects.keys()], environment)) {
    effects.set(name, skipped.has(name) && !loaded.has(name) ? 'not_loaded' : 'downstream');
  }
  return {
    blockedSteps: blocked.map(({ name }) => name),
    mayBlockOthers: stopped.length > 0 && blocked.length + skipped.size + run.edges.length + usual.nodes.length === 0,
    assets: [...effects].map(([name, effect]) => ({ name, effect })),
  };
}

/** The steps that did not begin, and that depend on a stopped one, were planned, or usually come after the rest. */
function blockedBy(stopped: readonly string[], run: StoppedRun, usual: Steps): TreeNode[] {
  const steps = new Map(
    [...usual.nodes, ...run.nodes].flatMap((node) => (node.kind === 'step' ? [[node.id, node]] : [])),
  );
  const own = new Set(run.nodes);
  const begun = new Set(run.nodes.flatMap((node) => (hasBegun(node) ? foldMapped(node.id) : [])));
  const isUndone = (step: TreeNode): boolean => (own.has(step) ? !hasBegun(step) : !begun.has(foldMapped(step.id)));

  const next = new Map<string, string[]>();
  const dependent = new Set<string>();
  for (const { step, upstream_step, upstream_run_id } of [...run.edges, ...usual.edges]) {
    dependent.add(nodeId('step', step));
    if (!upstream_run_id) append(next, foldMapped(nodeId('step', upstream_step)), nodeId('step', step));
  }
  for (const step of steps.values()) if (step.parent && isUndone(step)) append(next, foldMapped(step.parent), step.id);

  const unreached: string[] = [];
  if (CUT_SHORT.includes(run.status)) {
    const reachedUntil = usual.nodes
      .filter(({ id, kind }) => kind === 'step' && begun.has(foldMapped(id)))
      .reduce((latest, { started_at }) => (started_at && started_at > latest ? started_at : latest), '');
    // A run with none of the usual steps was set to do something else.
    const isAlike = reachedUntil !== '' || begun.size === 0;
    const endedItself = run.status !== 'FAILED' || run.causes[0]?.kind === 'run';
    for (const step of steps.values()) {
      const wasToCome = own.has(step)
        ? step.status_source === 'inferred'
        : isAlike &&
          hasBegun(step) &&
          (endedItself || !dependent.has(step.id)) &&
          (step.started_at ?? '') >= reachedUntil;
      if (isUndone(step) && wasToCome) unreached.push(step.id);
    }
  }

  const containers = reachable(stopped, (id) => {
    const container = steps.get(steps.get(id)?.parent ?? '');
    return container && container.status !== 'SUCCESS' ? [container.id] : undefined;
  });
  // All instances of a mapped step lead to the same steps, so those are followed once.
  const followed = new Set<string>();
  const reached = reachable([...containers, ...unreached], (id) => {
    const key = foldMapped(id);
    const step = steps.get(id);
    if (followed.has(key) || (step && own.has(step) && step.status === 'SUCCESS')) return undefined;
    followed.add(key);
    return next.get(key);
  });
  const isStopped = new Set(stopped);
  return reached.flatMap((id) => (isStopped.has(id) ? [] : (steps.get(id) ?? []))).filter(isUndone);
}
