import pLimit, { type LimitFunction } from 'p-limit';
import type { Convention } from '../conventions/convention.js';
import { EXPANDS_TOO_FAR, Expansion, limitCopies } from '../conventions/expansion.js';
import { sanitize } from '../conventions/sanitize.js';
import { formatBytes } from '../lib/byte-size.js';
import { messageOf, PermanentError } from '../lib/errors.js';
import type { Attachment, Fact } from '../model/fact.js';
import type { ExportRequest } from '../model/telemetry.js';
import { splitRequest } from '../otlp/envelope.js';
import { declareRules } from '../store/alerts/declared.js';
import type { Database } from '../store/database.js';
import { addCatalogueChanges } from '../store/write/catalogue.js';
import { write } from '../store/write/conflict.js';
import type { DeriveJob } from '../store/write/derive-queue.js';
import { findTakenRunIds } from '../store/write/run-ids.js';
import { addSenderCounts } from '../store/write/senders.js';
import { AssetNames } from './asset-names.js';
import { FactBatch, type TraceFacts } from './fact-batch.js';
import type { IngestInput } from './groups.js';
import { type IngestContext, ingest } from './ingest.js';
import { applyRecordMarks } from './record-marks.js';
import { createRequestReader, type RequestReader } from './request-reader.js';
import { Senders } from './senders.js';
import { inTurn } from './turns.js';

/** What a worker does. Every call can be made again with the same input, and then changes nothing. */
export type IngestWork = Pick<Ingester, 'track' | 'storePolled' | 'derive' | 'applyRecordMarks' | 'saveSenders'>;

/**
 * While one is derived and the next has its locks, a server can write a third and commit a fourth. The embedded database
 * has one connection, so there a second would only make readers wait longer.
 */
const TRANSACTIONS_AT_ONCE = { server: 4, embedded: 1 };

const LARGE_BYTES = 2 * 1024 * 1024;
const PIECE_BYTES = 256 * 1024;

/** Batches to store one after another. A very large request is read a piece at a time, so that others get their turns. */
function inBatches(requests: readonly ExportRequest[]): ExportRequest[][] {
  const isLarge = ({ signal, body }: ExportRequest): boolean => signal !== 'openlineage' && body.length > LARGE_BYTES;
  const pieces = requests
    .filter(isLarge)
    .flatMap((request) => splitRequest(request.body, PIECE_BYTES).map((body) => [{ ...request, body }]));
  return [requests.filter((request) => !isLarge(request)), ...pieces];
}

/** Reads requests into facts, and takes facts through the write path. */
export class Ingester {
  readonly #database: Database;
  readonly #context: IngestContext;
  readonly #senders = new Senders();
  readonly #read: RequestReader;
  readonly #limit: LimitFunction;
  #names = new AssetNames();

  constructor(database: Database, conventions: readonly Convention[], context: IngestContext) {
    this.#database = database;
    this.#context = context;
    this.#limit = pLimit(TRANSACTIONS_AT_ONCE[context.isEmbedded ? 'embedded' : 'server']);
    this.#read = createRequestReader(conventions, this.#senders, context.settings.openlineage);
  }

  /** Resolves once the requests' facts are committed. After a PermanentError, all that was not at fault is. */
  async track(requests: readonly ExportRequest[], revision: number): Promise<void> {
    await this.#context.beforeReading?.();
    const expansion = new Expansion();
    let fault: PermanentError | undefined;
    for (const some of inBatches(requests)) {
      const batch = new FactBatch(revision, this.#context.settings.batch_sampling, expansion);
      await inTurn(some, (request) => {
        try {
          this.#read(request, batch);
        } catch (error) {
          throw new PermanentError(`reading the request failed: ${messageOf(error)}`, { cause: error });
        }
      });
      await this.store(batch).catch((error) => {
        if (!(error instanceof PermanentError)) throw error;
        fault ??= error;
      });
    }
    if (fault) throw fault;
    if (expansion.isExceeded) throw new PermanentError(EXPANDS_TOO_FAR);
  }

  /** Stores what a poller read. After a PermanentError, all that was not at fault is committed. */
  async storePolled(outputs: readonly (Fact | Attachment)[], revision: number, isHistory: boolean): Promise<void> {
    const batch = new FactBatch(revision, this.#context.settings.batch_sampling);
    batch.isHistory = isHistory;
    for (const output of outputs) {
      if (output.kind === 'anchor') continue;
      limitCopies([output], []);
      sanitize(output);
    }
    batch.add(outputs, Date.now());
    await this.store(batch);
  }

  /** The seam: whatever the input was, only its facts go on from here. */
  async store(batch: FactBatch): Promise<void> {
    await batch.separateProjects((uses) => findTakenRunIds(this.#database, uses));
    // A batch queues only a few transactions at a time, so that a later batch waits for one of them and not for all.
    const ownLimit = pLimit(this.#limit.concurrency);
    const results = await Promise.allSettled(
      batch.series().map((slices) =>
        ownLimit(async () => {
          const faults: PermanentError[][] = [];
          for (const slice of slices) faults.push(await this.#limit(() => this.#storeSlice(slice, batch.isHistory)));
          return faults.flat();
        }),
      ),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    if (batch.columns.length > 0)
      await write(this.#database, (transaction) => addCatalogueChanges(transaction, batch.columns));
    if (batch.rules.length > 0)
      await write(this.#database, (transaction) => declareRules(transaction, 'openlineage', batch.rules, 'upsert'));
    if (batch.hasRecordMarks) await this.applyRecordMarks();
    const [fault] = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    if (fault) throw fault;
  }

  async derive(jobs: readonly DeriveJob[]): Promise<void> {
    await this.#ingest({ traces: [], jobs, ties: [] });
  }

  async applyRecordMarks(): Promise<void> {
    while (await applyRecordMarks(this.#database));
  }

  saveSenders(): Promise<void> {
    return addSenderCounts(this.#database, this.#senders.take());
  }

  /** An answer shows that this thread is not stuck in a loop. */
  ping(): void {}

  /** Halves a slice until the trace that is at fault stands alone, so that the others are stored. */
  async #storeSlice(traces: TraceFacts[], isHistory: boolean): Promise<PermanentError[]> {
    try {
      return (await this.#ingest({ traces, jobs: [], ties: [], isHistory })).map((runId) => this.#tooLarge(runId));
    } catch (error) {
      if (!(error instanceof PermanentError)) throw error;
      if (traces.length === 1) return [error];
      const half = traces.length >> 1;
      return [
        ...(await this.#storeSlice(traces.slice(0, half), isHistory)),
        ...(await this.#storeSlice(traces.slice(half), isHistory)),
      ];
    }
  }

  #ingest(input: IngestInput): Promise<string[]> {
    return write(this.#database, async (transaction) => {
      this.#names = await this.#names.current(transaction);
      return ingest(transaction, input, this.#context, this.#names);
    });
  }

  #tooLarge(runId: string): PermanentError {
    const { run, runBytes } = this.#context.limits;
    const subject = runId ? `run ${runId} is` : "a trace's spans that belong to no run are";
    return new PermanentError(`${subject} past the limit of ${run} tracked spans or ${formatBytes(runBytes)}`);
  }
}
