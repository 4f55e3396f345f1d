import { constants, getPriority, setPriority } from 'node:os';
import { MessageChannel, parentPort, workerData } from 'node:worker_threads';
import { expose, wrap } from 'comlink';
import type { IntakeControl } from '../model/intake.js';
import type { ExportRequest } from '../model/telemetry.js';
import { startBackend } from './backend.js';
import type { BackendCalls, BackendWorkerData } from './backend-thread.js';
import { createLogger } from './logger.js';
import { buffersOf, link, packError } from './thread-link.js';

// The entry point of the backend's thread.

const BELOW_NORMAL: number = constants.priority.PRIORITY_BELOW_NORMAL;

const { config, backendPort, intakePort } = workerData as BackendWorkerData;
process.on('uncaughtException', (error) => parentPort?.postMessage(packError(error)));

// Senders wait for the main thread and never for this one. Only Linux gives a thread a priority of its own.
if (process.platform === 'linux' && getPriority() < BELOW_NORMAL) setPriority(BELOW_NORMAL);

const backend = startBackend(config, wrap<IntakeControl>(link(intakePort)), createLogger(config));

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/** Frees the bodies now. Left to the garbage collector, tens of megabytes of them pile up while a backlog drains. */
function release(requests: readonly ExportRequest[]): void {
  nowhere.postMessage(null, buffersOf(requests));
}

const calls: BackendCalls = {
  webPort: async () => (await backend).webPort,
  track: async (requests) => (await backend).track(requests).finally(() => release(requests)),
  stop: async () => (await backend).stop(),
};
expose(calls, link(backendPort));
