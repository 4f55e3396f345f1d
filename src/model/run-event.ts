import type { Status, StatusSource } from './status.js';

interface AboutRun {
  runId: string;
  pipeline: string;
  environment: string | undefined;
}

/** A run reached a final status that it has not had before. */
export interface RunFinished extends AboutRun {
  type: 'run_finished';
  status: Status;
  statusSource: StatusSource;
}

/** An attempt of a step failed. A retry may follow. */
export interface StepFailed extends AboutRun {
  type: 'step_failed';
  step: string;
}

export interface CheckFailed extends AboutRun {
  type: 'check_failed';
  asset: string | undefined;
  check: string;
}

/** News about a run. Each is raised once, however often its spans are repeated and whichever replica gets them. */
export type RunEvent = RunFinished | StepFailed | CheckFailed;
