import { workerData } from 'node:worker_threads';
import { expose, wrap } from 'comlink';
import { createChannels } from '../alerts/context.js';
import { noteEvents } from '../alerts/inbox.js';
import { CONVENTIONS } from '../conventions/index.js';
import { mappedConventions } from '../conventions/mapping.js';
import { queueingTraces } from '../forward/derived-traces.js';
import { Ingester } from '../ingest/ingester.js';
import { limitsFor } from '../ingest/limits.js';
import { workerHeapBytes } from '../ingest/settings.js';
import { awaitingRecords, RecordedTools } from '../poll/awaiting.js';
import { polledTools } from '../poll/settings.js';
import { borrowDatabase, type DatabaseLoan } from '../store/drivers/lent.js';
import { openServer } from '../store/drivers/server.js';
import { createLogger } from './logger.js';
import { link } from './thread-link.js';
import type { IngestWorkerData } from './worker-pool.js';

// The entry point of a thread that reads and derives.

const { config, workPort, databasePort } = workerData as IngestWorkerData;
const database = config.database_url
  ? openServer(config.database_url, createLogger(config))
  : borrowDatabase(wrap<DatabaseLoan>(link(databasePort)) as unknown as DatabaseLoan);
const channels = createChannels(config);

const recorded = new RecordedTools(database, polledTools(config));
const conventions = [...mappedConventions(config.mappings), ...awaitingRecords(CONVENTIONS, recorded.expectsRecord)];
const ingester = new Ingester(database, conventions, {
  isEmbedded: !config.database_url,
  settings: config,
  beforeReading: () => recorded.refresh(),
  limits: limitsFor(workerHeapBytes(config)),
  onEvents: queueingTraces(config.forward, (transaction, events) => noteEvents(channels, transaction, events)),
});
expose(ingester, link(workPort));
