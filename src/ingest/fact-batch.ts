import { hash } from 'node:crypto';
import { Expansion } from '../conventions/expansion.js';
import { aliasesIn } from '../derive/aliases.js';
import { clockErrorOf, noteClockErrors } from '../derive/clock.js';
import { ownIdentity, type RunIdentity, serviceIdentity } from '../derive/run-identity.js';
import { compareText, getOrCreate, groupBy } from '../lib/collections.js';
import { hash53 } from '../lib/hash.js';
import type { CatalogueChange } from '../model/catalogue.js';
import type { ColumnReport } from '../model/dataset.js';
import type { DeclaredRule } from '../model/declared.js';
import { type AnchorFact, type Attachment, type Fact, isNodeFact } from '../model/fact.js';
import type { Micros } from '../model/telemetry.js';
import type { Anchored } from '../store/write/attachments.js';
import type { RunIdUse } from '../store/write/run-ids.js';
import { columnChanges } from './column-changes.js';
import { sizeOf } from './limits.js';

/** What has arrived for one trace and run. */
export interface TraceFacts {
  traceId: string | undefined;
  runId: string | undefined;
  /** Set where the facts name a project, and an id that another project could give too. */
  use?: RunIdUse;
  /** Made from the facts' aliases. They tie groups together just as trace ids do, and are stored with those. */
  aliasIds: string[];
  facts: Fact[];
  attachments: Anchored[];
  /** When the latest was received, in milliseconds. */
  heardAt: number;
}

export function keysOf({ traceId, runId, aliasIds }: TraceFacts): string[] {
  return [traceId, runId, ...aliasIds].filter((key) => key !== undefined);
}

/** Enough to spread the cost of a transaction, and few enough to keep its rows in memory until it commits. */
const SLICE_SIZE = 8000;

/** The facts that some input amounts to, ready to store. */
export class FactBatch {
  readonly expansion: Expansion;
  /** Assets' columns, which belong to no run. */
  readonly columns: CatalogueChange[] = [];
  /** What OpenLineage events declare of pipelines and assets, oldest first. */
  readonly rules: DeclaredRule[] = [];
  hasRecordMarks = false;
  /** Its runs ended before runspan was watching, so nothing is counted or raised. */
  isHistory = false;
  readonly #revision: number;
  readonly #batchSampling: number;
  readonly #byKeys = new Map<string, TraceFacts>();

  /** `revision` goes on each fact that brings none of its own. */
  constructor(revision: number, batchSampling: number, expansion: Expansion = new Expansion()) {
    this.expansion = expansion;
    this.#revision = revision;
    this.#batchSampling = batchSampling;
  }

  /** Adds what one sender said at one time. Returns by how much its clock was wrong, if it was. */
  add(outputs: readonly (Fact | Attachment)[], receivedAt: number): Micros | undefined {
    const facts: Fact[] = [];
    const anchors = new Map<string, [first: AnchorFact, last: AnchorFact]>();
    for (const output of outputs) {
      if (output.kind !== 'attachment') facts.push(output);
      else if (output.item.kind === 'columns') this.#addColumns(output.item, output.from.environment, receivedAt);
      else if (this.#isSampled(output)) this.#addAttachment(output, anchors, receivedAt);
    }
    for (const [first, last] of anchors.values()) facts.push(...(first.at === last.at ? [first] : [first, last]));
    for (const fact of facts) {
      fact.revision ??= this.#revision;
      this.#traceOf(fact, receivedAt).facts.push(fact);
    }
    return noteClockErrors(facts, receivedAt * 1000);
  }

  /** Keeps a run apart from another project's that has its id. `findTaken` says for each use whether it came second. */
  async separateProjects(findTaken: (uses: RunIdUse[]) => Promise<boolean[]>): Promise<void> {
    const traces = [...this.#byKeys.values()].filter(({ use }) => use);
    if (traces.length === 0) return;
    const taken = await findTaken(traces.flatMap(({ use }) => use ?? []));
    for (const trace of traces.filter((_, index) => taken[index])) {
      for (const fact of trace.facts) fact.runIdIsTaken = true;
      trace.runId = runIdOf(trace.facts[0] as Fact);
    }
  }

  /**
   * Cuts the batch into slices, one for each transaction. The slices of one series go one after another, because they
   * share a trace. Different series seldom share anything, and can go side by side.
   */
  series(): TraceFacts[][][] {
    const series: TraceFacts[][][] = [];
    const linked = groupBy(this.#byKeys.values(), (trace) => keysOf(trace)[0]);
    // A small last slice would cost almost as much as a full one.
    const size = [...this.#byKeys.values()].reduce((sum, trace) => sum + sizeOfTrace(trace), 0);
    const sliceSize = size / Math.max(1, Math.round(size / SLICE_SIZE));
    let [slices, room]: [TraceFacts[][], number] = [[], 0];
    for (const traces of [...linked.values()].sort(byRun)) {
      if (room <= 0) {
        slices = [];
        series.push(slices);
      }
      for (const piece of traces.flatMap(inPieces)) {
        if (room <= 0) {
          slices.push([]);
          room = sliceSize;
        }
        slices.at(-1)?.push(piece);
        room -= sizeOfTrace(piece);
      }
    }
    return series;
  }

  #traceOf(fact: Fact, heardAt: number): TraceFacts {
    const { traceId } = fact;
    const runId = runIdOf(fact);
    const use = useOf(fact);
    const aliasIds = aliasesIn(fact).map((alias) => hash('sha256', alias).slice(0, 32));
    const empty = (): TraceFacts => ({ traceId, runId, use, aliasIds, facts: [], attachments: [], heardAt });
    const trace = getOrCreate(this.#byKeys, `${traceId} ${runId} ${aliasIds}${use ? JSON.stringify(use) : ''}`, empty);
    trace.heardAt = Math.max(trace.heardAt, heardAt);
    return trace;
  }

  /** Columns stand as their latest report says, so one from the future would hide all that follow it. */
  #addColumns(report: ColumnReport, environment: string | undefined, heardAt: number): void {
    const time = clockErrorOf(report.time, heardAt * 1000) === undefined ? report.time : heardAt * 1000;
    for (const change of columnChanges({ ...report, time: Math.round(time) }, environment ?? ''))
      this.columns.push(change);
  }

  /** By content, so that a repeated event meets the same fate. */
  #isSampled({ item }: Attachment): boolean {
    return (
      item.kind !== 'batch' || this.#batchSampling === 1 || hash53(JSON.stringify(item)) % this.#batchSampling === 0
    );
  }

  #addAttachment({ from, item }: Attachment, anchors: Map<string, [AnchorFact, AnchorFact]>, heardAt: number): void {
    const holdsRecords = item.kind === 'record' || undefined;
    const place = JSON.stringify([from, holdsRecords]);
    const [first, last] = getOrCreate(anchors, place, (): [AnchorFact, AnchorFact] => {
      const id = hash('sha256', place).slice(0, 32);
      const anchor: AnchorFact = { kind: 'anchor', id, ...from, holdsRecords, at: item.time };
      return [anchor, { ...anchor }];
    });
    first.at = Math.min(first.at ?? item.time, item.time);
    last.at = Math.max(last.at ?? item.time, item.time);
    // A record stands as its latest mark says, so one from the future would hide all that follow it.
    if (holdsRecords && clockErrorOf(item.time, heardAt * 1000) !== undefined) item.time = heardAt * 1000;
    this.hasRecordMarks ||= holdsRecords === true;
    this.#traceOf(first, heardAt).attachments.push({ anchor: first.id, item });
  }
}

function runIdOf(fact: Fact): string | undefined {
  return (ownIdentity(fact) ?? (fact.traceId === undefined ? serviceIdentity(fact) : undefined))?.runId;
}

function useOf(fact: Fact): RunIdUse | undefined {
  const { project } = fact;
  if (project === undefined || fact.runId === undefined) return undefined;
  const { runId, pipeline } = (ownIdentity(fact) ?? serviceIdentity(fact)) as RunIdentity;
  return pipeline === undefined ? undefined : { runId, project, isEvent: isNodeFact(fact) && fact.origin === 'event' };
}

function sizeOfTrace({ facts, attachments }: TraceFacts): number {
  return sizeOf(facts) + attachments.length;
}

/** Traces of one run stay together, and two batches take the runs that they share in the same order. */
function byRun([a]: TraceFacts[], [b]: TraceFacts[]): number {
  return compareText(a?.runId ?? a?.traceId ?? '', b?.runId ?? b?.traceId ?? '');
}

/** An attachment goes with the first piece that has its anchor. */
function inPieces(trace: TraceFacts): TraceFacts[] {
  if (trace.facts.length <= SLICE_SIZE) return [trace];
  const attached = groupBy(trace.attachments, ({ anchor }) => anchor);
  const pieces: TraceFacts[] = [];
  for (let start = 0; start < trace.facts.length; start += SLICE_SIZE) {
    const facts = trace.facts.slice(start, start + SLICE_SIZE);
    const attachments = facts.flatMap((fact) => {
      const ofAnchor = fact.kind === 'anchor' ? attached.get(fact.id) : undefined;
      if (fact.kind === 'anchor') attached.delete(fact.id);
      return ofAnchor ?? [];
    });
    pieces.push({ ...trace, facts, attachments });
  }
  return pieces;
}
