import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import { expose, transfer, wrap } from 'comlink';
import type { IntakeControl } from '../model/intake.js';
import { packageFile } from '../model/package-file.js';
import type { ExportRequest } from '../model/telemetry.js';
import type { Config } from './config.js';
import { link, unpackError } from './thread-link.js';

export interface BackendWorkerData {
  config: Config;
  backendPort: MessagePort;
  intakePort: MessagePort;
}

export interface BackendCalls {
  /** Resolves once the backend has started. */
  webPort(): Promise<number>;
  track(requests: ExportRequest[]): Promise<void>;
  stop(): Promise<void>;
}

export interface BackendThread extends BackendCalls {
  /** Answers the backend's calls, which wait until then. */
  serve(intake: IntakeControl): void;
  /** Resolves with the cause if the thread fails or ends. */
  failure: Promise<Error>;
}

/** Runs everything that uses the database in its own thread, so that none of it can delay a reply to a sender. */
export function startBackendThread(config: Config): BackendThread {
  const toBackend = new MessageChannel();
  const toIntake = new MessageChannel();
  const workerData: BackendWorkerData = { config, backendPort: toBackend.port2, intakePort: toIntake.port2 };
  const worker = new Worker(packageFile('dist/src/app/backend-worker.js'), {
    workerData,
    transferList: [toBackend.port2, toIntake.port2],
  });
  const backend = wrap<BackendCalls>(link(toBackend.port1));

  const failure = Promise.race([
    new Promise<Error>((resolve) => worker.once('message', (packed) => resolve(unpackError(packed)))),
    new Promise<Error>((resolve) => worker.on('error', resolve)),
    new Promise<Error>((resolve) => worker.once('exit', (code) => resolve(new Error(`the backend ended (${code})`)))),
  ]);
  const ended = new Promise<void>((resolve) => worker.once('exit', () => resolve()));

  return {
    failure,
    serve: (intake) => expose(intake, link(toIntake.port1)),
    webPort: () => Promise.race([backend.webPort(), failure.then((error) => Promise.reject(error))]),
    track: (requests) =>
      backend.track(transfer(requests, [...new Set(requests.map(({ body }) => body.buffer as ArrayBuffer))])),
    async stop() {
      // A backend that failed to start rejects here with the error that has been reported already.
      await Promise.race([
        backend.webPort().then(
          () => backend.stop(),
          () => {},
        ),
        ended,
      ]);
      await worker.terminate();
    },
  };
}
