import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Guard } from '../access/guard.js';
import type { TlsOptions } from '../access/tls.js';
import { CONVENTIONS } from '../conventions/index.js';
import { mappedConventions } from '../conventions/mapping.js';
import { maskText } from '../conventions/mask.js';
import { marksOf } from '../conventions/read.js';
import { createDestination, type Destination } from '../forward/destination.js';
import { refuseForwardingToSelf } from '../forward/self-forwarding.js';
import type { Senders } from '../ingest/senders.js';
import { workerCount } from '../ingest/settings.js';
import type { Sink } from '../journal/consumer.js';
import { Journal } from '../journal/journal.js';
import { damagedFiles, repairJournal } from '../journal/repair.js';
import { messageOf } from '../lib/errors.js';
import type { DestinationProbe, IntakeControl } from '../model/intake.js';
import { markedSpans } from '../otlp/decode-spans.js';
import { createGrpcReceiver } from '../receive/grpc.js';
import { createHttpReceiver } from '../receive/http.js';
import { createPipelineFilter, Reception } from '../receive/reception.js';
import type { Config } from './config.js';
import { listen, listenForSockets } from './listen.js';
import type { Teardown } from './teardown.js';

const MB = 1024 * 1024;
const DRAIN_MS = 3000;
/** Someone is waiting for `doctor`, so a destination gets less than its own timeout. */
const PROBE_MS = 3000;

interface IntakeParts {
  config: Config;
  guard: Guard;
  tls: TlsOptions | null;
  track: Sink['deliver'];
  /** Where given, requests of only ordinary spans are counted there, and `track` is spared them. */
  ordinarySenders?: Senders;
  teardown: Teardown;
  logger: Logger;
}

function tracker(deliver: Sink['deliver'], isDoneWith: Sink['isDoneWith'], workers: number): Sink {
  const pace = {
    batchBytes: 4 * MB,
    window: workers + 2,
    lingerMs: 50,
    longestLingerMs: 600,
    overtakeAfterMs: 100,
    longestBackoffMs: 2000,
  };
  return { name: 'tracker', kind: 'tracker', signals: ['traces', 'logs', 'openlineage'], isDoneWith, deliver, ...pace };
}

/** Larger batches save a tenth of the CPU time, and leave tens of megabytes more for the collector in a backlog. */
function forwarder(destination: Destination): Sink {
  const { name, signals, counts } = destination;
  const pace = { batchBytes: MB, window: 2, lingerMs: 50, longestBackoffMs: 10_000 };
  return { name, kind: 'destination', signals, counts, deliver: (requests) => destination.deliver(requests), ...pace };
}

/** An error may quote a span, and its message is kept as the reason why a request was set aside. */
function maskingErrors(sink: Sink): Sink {
  function rethrow(error: unknown): never {
    throw error instanceof Error ? Object.defineProperty(error, 'message', { value: maskText(error.message) }) : error;
  }
  return { ...sink, deliver: (requests) => sink.deliver(requests).catch(rethrow) };
}

async function probe(destination: Destination): Promise<DestinationProbe> {
  const { name } = destination;
  const answer = destination.probe().then(() => null, messageOf);
  const silence = sleep(PROBE_MS, `no answer within ${PROBE_MS / 1000} s`, { ref: false });
  return { name, error: await Promise.race([answer, silence]) };
}

/** Opens the journal, its consumers and then the receivers. */
export async function startIntake({
  config,
  guard,
  tls,
  track,
  ordinarySenders,
  teardown,
  logger,
}: IntakeParts): Promise<IntakeControl> {
  const startedAt = Date.now();
  const { host } = config;
  await refuseForwardingToSelf(config.forward, { host, grpcPort: config.grpc_port, httpPort: config.http_port });
  const destinations = config.forward.map((settings) => createDestination(settings, logger));
  teardown.add('the destinations', 100, () => destinations.map((destination) => destination.close()));

  const directory = join(config.data_dir, 'journal');
  await repairJournal(directory, logger);
  const marks = marksOf([...mappedConventions(config.mappings), ...CONVENTIONS]);
  const marked = markedSpans(marks);
  const isOrdinary: Sink['isDoneWith'] = (request) => ordinarySenders?.addIfOrdinary(request, marked) ?? false;
  const sinks: [Sink, ...Sink[]] = [
    maskingErrors(tracker(track, isOrdinary, workerCount(config))),
    ...destinations.map(forwarder).map(maskingErrors),
  ];
  const journal = new Journal(directory, config.journal, sinks, logger);
  let isListening = false;
  teardown.add('the journal', DRAIN_MS + 500, () => journal.close(isListening ? DRAIN_MS : 0));

  const isPipeline = createPipelineFilter(marks);
  const reception = new Reception(config.limits, guard, (request) => journal.append(request, isPipeline), logger);
  const grpc = createGrpcReceiver(reception, tls);
  const http = createHttpReceiver(reception, tls);
  const grpcListener = await listenForSockets(grpc.serve, host, config.grpc_port, '--grpc-port');
  teardown.add('the receivers', 1500, () => Promise.all([grpcListener.close(), grpc.close(), http.close()]));
  const ports = { grpcPort: grpcListener.port, httpPort: await listen(http, host, config.http_port, '--http-port') };
  isListening = true;

  return {
    health: async () => ({
      startedAt,
      ...ports,
      tls: tls !== null,
      ...reception.counts,
      ...journal.health(),
      damagedJournals: damagedFiles(directory),
    }),
    trackedUntil: async () => journal.trackedUntil(),
    tracked: () => journal.tracked(),
    takeOrdinarySenders: async () => ordinarySenders?.take() ?? [],
    probeDestinations: () => Promise.all(destinations.map(probe)),
    listSetAside: async () => journal.listSetAside(),
    replaySetAside: (ids) => journal.replaySetAside(ids),
    discardSetAside: (ids) => journal.discardSetAside(ids),
  };
}
