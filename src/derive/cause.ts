import { nodeId } from '../contract/node-id.js';
import type { Cause, Edge, RunDetailReply, TreeNode } from '../contract/run-detail.js';
import { append } from '../lib/collections.js';
import { errorText } from '../model/error-text.js';
import { CUT_SHORT, isFailure } from '../model/status.js';
import type { Micros } from '../model/telemetry.js';

export type EndedRun = Pick<RunDetailReply['run'], 'pipeline' | 'status' | 'finished_at' | 'error' | 'exception'>;
export type Suspect = Pick<
  TreeNode,
  | 'id'
  | 'kind'
  | 'name'
  | 'name_in_run'
  | 'parent'
  | 'asset'
  | 'status'
  | 'attempts'
  | 'started_at'
  | 'finished_at'
  | 'error'
  | 'exception'
> & {
  /** `finished_at` is cut to milliseconds, which is too coarse to tell which of two steps failed first. */
  finishedAt?: Micros;
};
type Reported = Pick<Suspect, 'error'> & { exception?: Suspect['exception'] | null };
type Container = Reported & Pick<Suspect, 'finished_at'>;

/** A failure on its way up the tree. */
interface Candidate {
  node: Suspect;
  /** The step or asset, directly inside the container in question, that is or holds the failure. */
  holder: Suspect;
}

/** A message made only of these words and of the names of what failed says no more than that something inside failed. */
const STOCK_WORDS = new Set(
  `a after an at called calledprocesserror code command completed error errors exception execution exit exited fail failed
  failure failures flow for has have in job jobs more non of one or pipeline process returned run seconds some stage state
  states status step steps systemexit task tasks the with zero`.split(/\s+/),
);
/** As a shell reports a timeout or a signal, and as Python reports a signal. */
const KILLED = /(code|status|exit)\D{0,3}(124|1[3-5]\d|-([2-9]|[12]\d))\b/i;
/** A stock message with one of these says that the failure lies inside. */
const INNER_WORDS = new Set('stage state states step steps task tasks'.split(' '));
/** A program may take this long to tidy up after the error that ends it. */
const WIND_DOWN: Micros = 60_000_000;
const MOST_INTERRUPTED = 10;

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/\p{L}+/gu) ?? [];
}

function messagesOf({ error, exception }: Reported): string[] {
  return [error, exception?.message ?? exception?.type].filter((text): text is string => Boolean(text));
}

/** Whether a message says no more than that something failed. */
function isStock(message: string, names: ReadonlySet<string> = STOCK_WORDS): boolean {
  const words = wordsOf(message.replace(/\bcommand (`[^`]*`|'.*')/i, ''));
  return !KILLED.test(message) && words.every((word) => STOCK_WORDS.has(word) || names.has(word));
}

function isNamedIn(words: ReadonlySet<string>, { name }: Suspect): boolean {
  const telling = wordsOf(name).filter((word) => !STOCK_WORDS.has(word));
  return telling.length > 0 && telling.every((word) => words.has(word));
}

/** Whether a container's error is that of something inside it, passed on. */
function repeats(outer: readonly string[], inner: Suspect, wasOutlived: boolean): boolean {
  return messagesOf(inner).some((said) => {
    // A word or two, such as "timeout", can turn up in a later error by chance.
    const quoted = wasOutlived && wordsOf(said).length <= 2 ? `: ${said}` : said;
    return outer.some((message) => `: ${message}`.includes(quoted) || said.endsWith(`: ${message}`)) && !isStock(said);
  });
}

/** A run that reports no error of its own is given one of its nodes', under the name that the node had then. */
function isLenderOf(error: string | null, node: Suspect): boolean {
  const ending = node.error ? `: ${node.error}` : ' failed';
  const name = error?.endsWith(ending) && error.slice(0, -ending.length);
  if (!name) return false;
  return name === node.name || (node.kind === 'asset' && (name === node.name_in_run || node.name.endsWith(name)));
}

/** What happened after each step, which is the evidence of whether its failure mattered. */
class Aftermath {
  private readonly followers = new Map<string, Suspect[]>();
  private readonly lastToBegin = new Map<string | null, Suspect>();
  private readonly lastToSucceed = new Map<string | null, Suspect>();
  private readonly lastEnd = new Map<string | null, Micros>();

  constructor(byId: ReadonlyMap<string, Suspect>, edges: readonly Edge[]) {
    for (const { step, upstream_step, upstream_run_id } of edges) {
      const follower = !upstream_run_id && byId.get(nodeId('step', step));
      if (follower) append(this.followers, nodeId('step', upstream_step), follower);
    }
    const begun = [...byId.values()].filter(
      ({ kind, status, started_at }) => kind === 'step' && status !== 'SKIPPED' && started_at,
    );
    for (const step of begun.sort((a, b) => startOf(a) - startOf(b) || endOf(a) - endOf(b))) {
      this.lastToBegin.set(step.parent, step);
      this.lastEnd.set(step.parent, Math.max(this.lastEnd.get(step.parent) ?? 0, endOf(step)));
      if (step.status === 'SUCCESS') this.lastToSucceed.set(step.parent, step);
    }
  }

  /** Everything that depends on it went ahead and succeeded. */
  wasIgnored({ id }: Suspect): boolean {
    return this.followers.get(id)?.every(({ status }) => status === 'SUCCESS') ?? false;
  }

  /** It held nothing up, and a step beside it began after it had ended, and succeeded. That may be a mere clean-up. */
  wasPassed(step: Suspect): boolean {
    return this.wentOnTo(this.lastToSucceed.get(step.parent), step);
  }

  /** It held nothing up, and later steps beside it went on for at least as long as it had taken. */
  wasOutlived(step: Suspect): boolean {
    const last = this.lastToBegin.get(step.parent);
    if (!last || !this.wentOnTo(last, step)) return false;
    return endOf(last) - endOf(step) >= endOf(step) - startOf(step);
  }

  /** It held nothing up, and its container went on long after all its steps: what is killed sends no span. */
  wasLeftBehind(step: Suspect, { finished_at }: Container): boolean {
    if (step.kind !== 'step' || !finished_at || this.heldUp(step)) return false;
    const unseen = Date.parse(finished_at) * 1000 - (this.lastEnd.get(step.parent) ?? Infinity);
    return unseen > Math.max(WIND_DOWN, endOf(step) - startOf(step));
  }

  private heldUp({ id }: Suspect): boolean {
    return this.followers.get(id)?.some(({ status }) => status === 'SKIPPED' || status === 'PENDING') ?? false;
  }

  private wentOnTo(next: Suspect | undefined, step: Suspect): boolean {
    if (!next || step.kind !== 'step' || !step.finished_at || this.heldUp(step)) return false;
    return startOf(next) >= Date.parse(step.finished_at) * 1000 && startOf(next) > startOf(step);
  }
}

function startOf({ started_at, finished_at }: Suspect): Micros {
  return Date.parse(started_at ?? finished_at ?? '') * 1000;
}

function endOf({ finishedAt, finished_at }: Suspect): Micros {
  return finishedAt ?? (finished_at ? Date.parse(finished_at) * 1000 : Number.MAX_SAFE_INTEGER);
}

function inOrderOfFailing(a: Suspect, b: Suspect): number {
  return Number(a.kind === 'check') - Number(b.kind === 'check') || endOf(a) - endOf(b);
}

/**
 * What went wrong in a run: the error that ended it, then the other failures, then those that were handled. A container
 * that only passes on an error from inside it is left out. Containers come before what they hold.
 */
export function findCauses(run: EndedRun, nodes: readonly Suspect[], edges: readonly Edge[]): Cause[] {
  const failed = nodes.filter(isFailure);
  if (failed.length === 0 && run.status !== 'FAILED' && !run.error) return [];
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const aftermath = new Aftermath(byId, edges);
  const names = new Set([run.pipeline, ...failed.map(({ name }) => name)].flatMap(wordsOf));
  const stepErrors = new Set(failed.flatMap(({ kind, error }) => (kind === 'step' ? [error] : [])));
  const inGraph = new Set(edges.flatMap(({ step, upstream_step }) => [step, upstream_step]));
  const told = new Map<Suspect, Reported>();
  const handled = new Set<string | null>();

  function likeliest(candidates: readonly Candidate[]): Candidate | undefined {
    // A program stops at an error that it does not handle, so there the last leads. In a graph, other branches go on.
    const rank = ({ node, holder }: Candidate): [number, number] => {
      if (node.kind === 'check') return [4, endOf(node)];
      if (aftermath.wasIgnored(holder)) return [3, endOf(node)];
      if (inGraph.has(holder.name)) return [0, endOf(node)];
      if (aftermath.wasOutlived(holder)) return [2, -endOf(node)];
      return aftermath.wasPassed(holder) ? [1, -endOf(node)] : [0, endOf(node)];
    };
    return candidates
      .map((candidate) => ({ candidate, rank: rank(candidate) }))
      .sort(({ rank: a }, { rank: b }) => a[0] - b[0] || a[1] - b[1])[0]?.candidate;
  }

  /** The failure inside that made a container fail, unless the container has an error of its own. */
  function blame(outer: Container, inside: readonly Candidate[]): Suspect | undefined {
    const messages = messagesOf(outer);
    const isSilent = messages.every((message) => isStock(message, names));
    const words = new Set(messages.flatMap(wordsOf));
    const pointsInside = messages.length === 0 || [...INNER_WORDS].some((word) => words.has(word));
    const lead = likeliest(
      inside.filter(({ node, holder }) => {
        const wasOutlived = aftermath.wasOutlived(holder);
        if (!isSilent) return repeats(messages, node, wasOutlived);
        if (pointsInside || isNamedIn(words, holder)) return true;
        // "Job failed" or an exit code is no evidence against a step that the program had long left behind.
        if (inGraph.has(holder.name) && !aftermath.wasIgnored(holder)) return true;
        return !wasOutlived && !aftermath.wasLeftBehind(holder, outer);
      }),
    )?.node;
    for (const { node, holder } of inside) {
      const wasOutlived = aftermath.wasOutlived(holder) && (!lead || endOf(node) < endOf(lead));
      const wasIgnored = aftermath.wasIgnored(holder);
      // With no other error to explain the end, it takes both signs: what followed may be a mere teardown.
      if (node !== lead && (isSilent ? wasOutlived && wasIgnored : wasOutlived || wasIgnored)) handled.add(holder.id);
    }
    if (lead && messagesOf(told.get(lead) ?? lead).length === 0) told.set(lead, outer);
    return lead;
  }

  const candidates = new Map<string | null, Candidate[]>();
  for (const holder of nodes.toReversed()) {
    const inside = candidates.get(holder.id)?.reverse() ?? [];
    if (holder.kind === 'step' && holder.status === 'SUCCESS') {
      handled.add(holder.id);
      continue;
    }
    // An asset that fell with its step adds nothing to the step's error.
    const fellWithStep =
      holder.kind === 'asset' &&
      (holder.error ? stepErrors.has(holder.error) : isFailure(byId.get(holder.parent ?? '') ?? { status: 'UNKNOWN' }));
    const hasFailed = isFailure(holder) && !fellWithStep;
    const node = hasFailed ? (holder.kind === 'step' && blame(holder, inside)) || holder : likeliest(inside)?.node;
    if (node === holder) told.set(holder, holder);
    if (node) append(candidates, holder.parent, { node, holder });
  }

  const own = {
    error: failed.some((node) => isLenderOf(run.error, node)) ? null : run.error,
    exception: run.exception,
  };
  const atTop = candidates.get(null)?.reverse() ?? [];
  let lead: Suspect | undefined;
  if (run.status === 'FAILED') {
    lead = blame({ ...own, finished_at: run.finished_at }, atTop);
    if (messagesOf(own).length === 0) lead ??= failed.find(({ kind }) => kind === 'check');
  } else if (run.status === 'LOST') lead = likeliest(atTop.filter(({ node }) => node.status === 'LOST'))?.node;
  else if (run.status === 'SUCCESS') handled.add(null);

  const stepOf = new Map<string | null, string>();
  for (const { id, kind, name, parent } of nodes) {
    if (handled.has(parent)) handled.add(id);
    const step = kind === 'step' ? name : stepOf.get(parent);
    if (step !== undefined) stepOf.set(id, step);
  }
  const causes = [...told.keys()]
    .reverse()
    .sort(inOrderOfFailing)
    .map((node): Cause => {
      const { id, kind, name, asset = null, status, attempts } = node;
      const { error, exception = null } = told.get(node) as Reported;
      // Bad data stays bad, whatever the run went on to do.
      const role = node === lead ? 'ended' : kind !== 'check' && handled.has(id) ? 'handled' : 'failed';
      return { role, node: id, kind, name, asset, step: stepOf.get(id) ?? null, status, attempts, error, exception };
    });
  if (!lead && (run.status === 'FAILED' || own.error)) causes.unshift(ofRunItself(run, own, nodes));
  return (['ended', 'failed', 'handled'] as const).flatMap((role) => causes.filter((cause) => cause.role === role));
}

/** The cause in brief, for lists and incidents. */
export function causeText(cause: Cause): string | undefined {
  // A table shows one line of an error, so a message and its exception share theirs.
  const error = errorText(cause)?.replace(`${cause.error}\n`, () => `${cause.error}: `);
  if (cause.kind === 'run') return error;
  return error ? `${cause.name}: ${error}` : `${cause.name} failed`;
}

/** It was under way when its run ended, and came to no outcome of its own. */
export function wasInterrupted({ kind, status, started_at, finished_at }: Suspect, runEnd: string | null): boolean {
  if (kind !== 'step' || !started_at || status === 'SUCCESS' || status === 'FAILED') return false;
  if (status === 'CANCELLED' || (status === 'UNKNOWN' && !finished_at)) return true;
  return runEnd !== null && finished_at !== null && started_at < runEnd && finished_at > runEnd;
}

function ofRunItself({ pipeline, status, finished_at }: EndedRun, own: Reported, nodes: readonly Suspect[]): Cause {
  const open = nodes.filter((node) => wasInterrupted(node, finished_at));
  const containers = new Set(open.map(({ parent }) => parent));
  return {
    role: CUT_SHORT.includes(status) ? 'ended' : 'failed',
    node: null,
    kind: 'run',
    name: pipeline,
    asset: null,
    step: null,
    status,
    attempts: 1,
    error: own.error,
    exception: own.exception ?? null,
    interrupted: open.flatMap(({ id, name }) => (containers.has(id) ? [] : name)).slice(0, MOST_INTERRUPTED),
  };
}
