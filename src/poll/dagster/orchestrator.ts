import { type DagsterRun, partitionRange, tagOf } from '../../conventions/dagster/record.js';
import { deletedRun, RunReader, statusOf } from '../../conventions/dagster/run-reader.js';
import type { ConventionOutput } from '../../model/fact.js';
import { isFinal } from '../../model/status.js';
import type { Connection, Orchestrator, Page, Survey } from '../orchestrator.js';
import { DagsterClient } from './client.js';
import { LoadedDefinitions } from './definitions.js';
import {
  LISTED_STATUSES,
  type ListedRun,
  listChanges,
  listRunIds,
  partitionsInRange,
  type RunPage,
  readRuns,
} from './runs.js';
import { survey } from './survey.js';

export interface DagsterCursor {
  /** In seconds. Every change of a run's status up to then has been read. */
  changedAfter: number;
  /** The runs that were unfinished when they were last read. */
  open: string[];
  /** The oldest run imported so far, or null once history is whole. Left out before the first. */
  importedTo?: string | null;
}

/** A run whose events have been read up to `after`. */
interface Reading {
  reader: RunReader;
  after: string | undefined;
  /** When the run was first seen to have ended, in milliseconds. */
  endSeenAt: number | undefined;
  /** Dagster's word for how it stood. */
  status: string;
  /** Of its latest event, in milliseconds. */
  activeAt: number;
}

const RUNS_PER_REQUEST = 20;
/** Of a request's places, this many go first to runs that are doing something, so that stuck ones do not slow them. */
const LIVELY_PER_REQUEST = 15;
const LIVELY_FOR_MS = 3_600_000;
/** Shared among the runs of a request. */
const EVENTS_PER_REQUEST = 5000;
/** The most that a webserver gives of one run by default. Some versions refuse a request for more. */
const EVENTS_PER_RUN = 1000;
/** A change is stamped by the worker that made it, a little before it can be read. */
const OVERLAP_SECONDS = 30;
const END_WAIT_MS = 1000;
/** Dagster tags a failed run for retry only after it has set the status. Stored before that, the run would raise an alert. */
const RETRY_TAG_WAIT_MS = 15_000;
/** Dagster may fail to give a run's events only for now, as when its database is busy. */
const REREADS = 10;
const REREAD_AFTER_MS = 60_000;

/** Reads runs from Dagster's GraphQL API: those that changed first, and history in between. */
export class Dagster implements Orchestrator<DagsterCursor> {
  readonly #connection: Connection;
  readonly #client: DagsterClient;
  readonly #definitions: LoadedDefinitions;
  /** The one that was read longest ago comes first. */
  readonly #readings = new Map<string, Reading>();
  /** How each recently changed run stood when it was read, so that the overlap costs no second reading. */
  #seen = new Map<string, string>();
  /** The runs left to read before the cursor may move to `#sweepEnd`. */
  readonly #due = new Set<string>();
  /** The runs that have ended, and whose events Dagster did not give. They stay open until it does, or tries run out. */
  readonly #rereads = new Map<string, { tries: number; at: number }>();
  #sweepEnd = 0;
  #executing: string[] = [];
  /** The runs left to read before the import may move to `#importEnd`. */
  readonly #importing = new Set<string>();
  #importEnd: string | null = null;
  /** The runs that the import has not come to, oldest first. */
  #unimported: string[] | undefined;
  #retriesRuns = false;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#client = new DagsterClient(connection.api, connection.url);
    this.#definitions = new LoadedDefinitions(this.#client, connection.environment);
  }

  async survey(): Promise<Survey> {
    const { retriesRuns, ...found } = await survey(this.#client, this.#definitions, this.#connection.environment);
    this.#retriesRuns = retriesRuns;
    return found;
  }

  async poll(stored: DagsterCursor | undefined): Promise<Page<DagsterCursor>> {
    const cursor = { changedAfter: this.#connection.connectedAt / 1000 - OVERLAP_SECONDS, open: [], ...stored };
    const page: Page<DagsterCursor> = { news: [], history: [], cursor, hasMore: false };
    const open = new Set<string>(cursor.open);

    // A run with a very long log stays due for many pages, and must not hide the new ones.
    const isNewSweep = this.#due.size < RUNS_PER_REQUEST;
    if (isNewSweep) await this.#startSweep(cursor.changedAfter, open);
    await this.#read(new Set([...this.#due, ...this.#executing]), this.#due, open, page);
    if (this.#due.size === 0) cursor.changedAfter = this.#sweepEnd;

    if (cursor.importedTo !== null && this.#due.size === 0) {
      if (this.#importing.size === 0) await this.#takeHistory(cursor.importedTo);
      await this.#read(this.#importing, this.#importing, open, page);
      if (this.#importing.size === 0) cursor.importedTo = this.#importEnd;
    }
    cursor.open = [...open];
    page.hasMore = this.#due.size > 0 || cursor.importedTo !== null || !isNewSweep;
    return page;
  }

  async #startSweep(changedAfter: number, open: ReadonlySet<string>): Promise<void> {
    const began = Date.now() / 1000;
    const { changed, waiting, executing, codeVersion } = await listChanges(this.#client, changedAfter);
    await this.#definitions.refreshUnlessRefused(codeVersion);
    const unfinished = new Set([...(waiting ?? []), ...(executing ?? [])]);
    // A run that these lists cannot have, such as a suspended one, says nothing by being left out. It is read in turn.
    const isUnlistable = (id: string): boolean => {
      const reading = this.#readings.get(id);
      return (
        reading !== undefined && reading.endSeenAt === undefined && !(executing && LISTED_STATUSES.has(reading.status))
      );
    };
    const isRereadDue = (id: string): boolean => (this.#rereads.get(id)?.at ?? 0) <= Date.now();
    const timeOf = ({ updateTime = began }: ListedRun): number => updateTime;
    const stateOf = ({ status, updateTime }: ListedRun): string => `${status} ${updateTime}`;
    // Oldest first, so that a failure is heard of before the success that followed it.
    const due = [
      ...[...open].filter((id) => !unfinished.has(id) && !isUnlistable(id) && isRereadDue(id)),
      ...changed
        .filter((run) => this.#seen.get(run.runId) !== stateOf(run))
        .sort((a, b) => timeOf(a) - timeOf(b))
        .map(({ runId }) => runId),
      ...(executing ?? []).filter((id) => !this.#readings.has(id)),
      ...(waiting ?? []).filter((id) => !open.has(id)),
    ];
    for (const id of due) this.#due.add(id);
    this.#seen = new Map(changed.map((run) => [run.runId, stateOf(run)]));
    const isExecuting = new Set(executing);
    const inTurn = [...this.#readings].filter(([id]) => isExecuting.has(id) || isUnlistable(id));
    const lively = inTurn.filter(([, { activeAt }]) => activeAt > Date.now() - LIVELY_FOR_MS);
    this.#executing = [...lively.slice(0, LIVELY_PER_REQUEST), ...inTurn].map(([id]) => id);
    // Dagster's own times move the cursor, so a clock of ours that is ahead passes nothing by.
    const latest = changed.reduce((time, run) => Math.max(time, timeOf(run)), changedAfter);
    this.#sweepEnd = Math.max(changedAfter, Math.min(latest, began - OVERLAP_SECONDS));
  }

  async #takeHistory(importedTo: string | undefined): Promise<void> {
    if (this.#unimported === undefined) {
      const ids = await listRunIds(this.#client, this.#connection.historyFrom / 1000);
      // If the run that it had come to has been deleted, the import begins again.
      this.#unimported = ids
        .slice(ids.indexOf(importedTo ?? '') + 1)
        .filter((id) => !this.#seen.has(id) && !this.#readings.has(id))
        .reverse();
    }
    const ids = this.#unimported.splice(-RUNS_PER_REQUEST).reverse();
    for (const id of ids) this.#importing.add(id);
    this.#importEnd = this.#unimported.length === 0 ? null : (ids.at(-1) ?? null);
  }

  /** Reads the next events of the first of `ids` into `page`, and takes the runs that have no more out of `todo`. */
  async #read(ids: Set<string>, todo: Set<string>, open: Set<string>, page: Page<DagsterCursor>): Promise<void> {
    const batch = [...ids].slice(0, RUNS_PER_REQUEST);
    if (batch.length === 0) return;
    const requests = batch.map((runId) => ({ runId, after: this.#readings.get(runId)?.after }));
    const limit = Math.min(Math.floor(EVENTS_PER_REQUEST / batch.length), EVENTS_PER_RUN);
    const pages = await readRuns(this.#client, requests, limit);
    for (const [index, runId] of batch.entries()) {
      const read = pages[index];
      if (read?.hasMore) todo.add(runId);
      else todo.delete(runId);
      if (read === undefined) {
        this.#readings.delete(runId);
        const hadEnded = this.#rereads.delete(runId);
        if (open.delete(runId) && !hadEnded) page.news.push(deletedRun(runId));
        continue;
      }
      const { status, endTime, updateTime } = read.run;
      const endedAt = isFinal(statusOf({ status })) ? (endTime ?? updateTime) * 1000 : Infinity;
      // A new tag brings up an old run.
      if (endedAt < this.#connection.historyFrom && !open.has(runId)) {
        todo.delete(runId);
        continue;
      }
      // Steps write at once, so an event can be committed behind the cursor. A run's end is therefore read from its start.
      const reading = this.#readings.get(runId);
      if (endedAt < Infinity && reading && reading.endSeenAt === undefined) {
        this.#readings.delete(runId);
        todo.add(runId);
        continue;
      }
      // A run whose worker died long ago is still unfinished, and what it did then is no news.
      const lastAt =
        endedAt < Infinity ? endedAt : Math.max(updateTime * 1000, Number(read.events.at(-1)?.timestamp ?? 0));
      const outputs = lastAt < this.#connection.connectedAt ? page.history : page.news;
      for (const output of await this.#take(read)) outputs.push(output);
      const { tries = 0 } = this.#rereads.get(runId) ?? {};
      if (!read.mayPass || tries >= REREADS) this.#rereads.delete(runId);
      else if (!this.#readings.has(runId))
        this.#rereads.set(runId, { tries: tries + 1, at: Date.now() + REREAD_AFTER_MS });
      if (this.#readings.has(runId) || this.#rereads.has(runId)) open.add(runId);
      else open.delete(runId);
    }
  }

  async #take({ run, events, cursor: after, hasMore, problem }: NonNullable<RunPage>): Promise<ConventionOutput[]> {
    const { url, uiUrl = url.replace(/\/graphql$/, '') } = this.#connection;
    const earlier = this.#readings.get(run.runId);
    const options = { origin: 'api', definitions: this.#definitions, uiUrl } as const;
    const reader = earlier?.after === undefined ? new RunReader(run, options) : earlier.reader;
    const outputs = reader.read(run, events);
    reader.problem = problem;
    const endSeenAt = isFinal(statusOf(run)) ? (earlier?.endSeenAt ?? Date.now()) : undefined;
    this.#readings.delete(run.runId);
    if (endSeenAt !== undefined && !hasMore && !this.#awaitsEnd(run, reader, endSeenAt)) {
      const range = run.status === 'SUCCESS' ? undefined : partitionRange(run);
      const assets = reader.plannedAssets();
      const ranges = range && assets.length > 0 ? await partitionsInRange(this.#client, assets, range) : undefined;
      return outputs.concat(reader.close(run, (asset) => ranges?.get(asset)));
    }
    const activeAt = Number(events.at(-1)?.timestamp ?? earlier?.activeAt ?? 0);
    // Without a cursor, the next reading brings the plan and starts afresh.
    this.#readings.set(run.runId, { reader, after, endSeenAt, status: run.status, activeAt });
    return earlier?.status === run.status && events.length === 0 ? [] : [...outputs, reader.progress(run)];
  }

  /** Dagster writes a run's last event, its status, and whether it will be retried, one after another. */
  #awaitsEnd(run: DagsterRun, reader: RunReader, endSeenAt: number): boolean {
    if (Date.now() / 1000 - run.updateTime > OVERLAP_SECONDS) return false;
    const lacksRetryTag = run.status === 'FAILURE' && tagOf(run, 'will_retry') === undefined;
    const waitMs = lacksRetryTag && this.#retriesRuns ? RETRY_TAG_WAIT_MS : END_WAIT_MS;
    return (lacksRetryTag || !reader.hasLastEvent) && Date.now() - endSeenAt < waitMs;
  }
}
