import { setFlagsFromString } from 'node:v8';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import { expose, type Remote, wrap } from 'comlink';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Ingester, IngestWork } from '../ingest/ingester.js';
import { workerCount, workerHeapBytes } from '../ingest/settings.js';
import { Activity } from '../lib/activity.js';
import { PermanentError } from '../lib/errors.js';
import { packageFile } from '../lib/package-file.js';
import type { ExportRequest } from '../model/telemetry.js';
import type { Database } from '../store/database.js';
import { lendDatabase } from '../store/drivers/lent.js';
import type { DeriveJob } from '../store/write/derive-queue.js';
import type { Config } from './config.js';
import { link } from './thread-link.js';

export interface IngestWorkerData {
  config: Config;
  workPort: MessagePort;
  /** Leads to the embedded database, which only one thread can open. */
  databasePort: MessagePort;
}

interface IngestThread {
  worker: Worker;
  work: Remote<IngestWork>;
  /** How each call in progress is told that the thread has ended, and whether it brought input that could be why. */
  calls: Map<(ended: WorkerEnded) => void, boolean>;
}

/**
 * The sizes of a worker's young generation, and of its old one before the first full collection. Left to choose, V8
 * makes a full collection every few batches, which costs a tenth of the CPU time. The embedded database leaves no room
 * to spare, so there the old size is 0, which leaves it to V8.
 */
const HEAP_MB = { server: { young: 48, old: 160 }, embedded: { young: 24, old: 0 } };

/** Deriving the largest run holds a worker for under 10 s, and that grows with its heap. */
function patienceMs(config: Config): number {
  return 60_000 * Math.max(1, workerHeapBytes(config) / 2 ** 29);
}

/** Calls `onStuck` once `ping` has gone unanswered for that long. It counts ticks, so a suspended machine is no loop. */
function watch(ping: () => Promise<void>, patience: number, onStuck: () => void): NodeJS.Timeout {
  const TICKS = 20;
  let unanswered = 0;
  return setInterval(() => {
    unanswered += 1;
    if (unanswered > TICKS) onStuck();
    else if (unanswered === 1)
      void ping().then(() => {
        unanswered = 0;
      });
  }, patience / TICKS).unref();
}

class WorkerEnded extends Error {
  wasAlone = false;
}

/** The threads that read and derive, so that no reply, health check or scrape waits for that. Each starts when first needed. */
export class WorkerPool implements IngestWork {
  /** Noted whenever a worker has been given something to store. */
  readonly activity = new Activity();
  readonly #config: Config;
  readonly #database: Database;
  readonly #logger: Logger;
  readonly #patienceMs: number;
  readonly #threads = new Set<IngestThread>();
  readonly #oneAtATime = pLimit(1);
  #isClosed = false;

  constructor(config: Config, database: Database, logger: Logger, patience: number = patienceMs(config)) {
    this.#patienceMs = patience;
    this.#config = config;
    this.#database = database;
    this.#logger = logger;
  }

  track(requests: readonly ExportRequest[], revision: number): Promise<void> {
    return this.#run((work) => work.track(requests, revision));
  }

  storePolled(...given: Parameters<IngestWork['storePolled']>): Promise<void> {
    return this.#run((work) => work.storePolled(...given));
  }

  derive(jobs: readonly DeriveJob[]): Promise<void> {
    return this.#run((work) => work.derive(jobs));
  }

  applyRecordMarks(): Promise<void> {
    return this.#run((work) => work.applyRecordMarks());
  }

  async saveSenders(): Promise<void> {
    await Promise.all([...this.#threads].map((thread) => this.#call(thread, (work) => work.saveSenders(), false)));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#threads].map(({ worker }) => worker.terminate()));
  }

  /** When a worker ends, the calls that it had are made again one at a time, to find the one that ends it alone. */
  async #run(task: (work: Remote<IngestWork>) => Promise<void>): Promise<void> {
    const attempt = (): Promise<void> => this.#call(this.#leastBusy(), task);
    if (this.#oneAtATime.activeCount > 0) await this.#oneAtATime(() => {});
    for (let tries = 1; ; tries += 1) {
      try {
        return await (tries === 1 ? attempt() : this.#oneAtATime(attempt));
      } catch (error) {
        if (!(error instanceof WorkerEnded) || this.#isClosed) throw error;
        if (error.wasAlone && tries > 1) throw new PermanentError(error.message, { cause: error });
      } finally {
        this.activity.note();
      }
    }
  }

  #call(
    thread: IngestThread,
    task: (work: Remote<IngestWork>) => Promise<void>,
    hasInput: boolean = true,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      thread.calls.set(reject, hasInput);
      task(thread.work)
        .finally(() => thread.calls.delete(reject))
        .then(resolve, reject);
    });
  }

  #leastBusy(): IngestThread {
    if (this.#isClosed) throw new Error('runspan is stopping');
    const [idlest] = [...this.#threads].sort((a, b) => a.calls.size - b.calls.size);
    const isEnough = idlest?.calls.size === 0 || this.#threads.size >= workerCount(this.#config);
    return idlest && isEnough ? idlest : this.#start();
  }

  #start(): IngestThread {
    const [work, database] = [new MessageChannel(), new MessageChannel()];
    const workerData: IngestWorkerData = { config: this.#config, workPort: work.port2, databasePort: database.port2 };
    const heap = HEAP_MB[this.#config.database_url ? 'server' : 'embedded'];
    // A worker's limits have no field for this. The flag applies to the threads that start after it is set.
    setFlagsFromString(`--initial-old-space-size=${heap.old}`);
    const worker = new Worker(packageFile('dist/src/app/ingest-worker.js'), {
      workerData,
      transferList: [work.port2, database.port2],
      resourceLimits: {
        maxYoungGenerationSizeMb: heap.young,
        maxOldGenerationSizeMb: workerHeapBytes(this.#config) / 2 ** 20,
      },
    });
    const remote = wrap<Ingester>(link(work.port1));
    const thread: IngestThread = { worker, work: remote, calls: new Map() };
    const loan = lendDatabase(this.#database);
    expose(loan, link(database.port1));
    let cause = 'it gave no reason';
    worker.on('error', (error: NodeJS.ErrnoException) => {
      cause = error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'it ran out of memory (see worker_memory)' : error.message;
    });
    const watchdog = watch(
      () => remote.ping(),
      this.#patienceMs,
      () => {
        cause = `it was ended after ${Math.round(this.#patienceMs / 1000)} s in one computation`;
        void worker.terminate();
      },
    );
    worker.once('exit', () => {
      clearInterval(watchdog);
      this.#threads.delete(thread);
      loan.rollBackAll();
      const ended = Object.assign(new WorkerEnded(`the worker that was deriving it stopped: ${cause}`), {
        wasAlone: [...thread.calls.values()].filter(Boolean).length === 1,
      });
      if (!this.#isClosed) this.#logger.warn(`A worker stopped, and will be replaced: ${cause}`);
      for (const reject of thread.calls.keys()) reject(ended);
    });
    this.#threads.add(thread);
    return thread;
  }
}
