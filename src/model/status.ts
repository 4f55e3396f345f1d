export const STATUSES = ['PENDING', 'RUNNING', 'SUCCESS', 'FAILED', 'SKIPPED', 'CANCELLED', 'LOST', 'UNKNOWN'] as const;
/** The status of a run, step, asset or record. */
export type Status = (typeof STATUSES)[number];

export const CHECK_STATUSES = ['PASS', 'WARN', 'FAIL', 'SKIPPED', 'UNKNOWN'] as const;
export type CheckStatus = (typeof CHECK_STATUSES)[number];

/** Whether the sender stated an outcome, or runspan concluded it. */
export type StatusSource = 'reported' | 'inferred';

export function isFinal(status: Status | CheckStatus): boolean {
  return status !== 'PENDING' && status !== 'RUNNING';
}

const SYNONYMS: Record<Status, string> = {
  PENDING: 'pending queued scheduled waiting planned open not_started',
  RUNNING: 'running processing new start started starting in_progress heartbeat',
  SUCCESS: 'success successful succeeded complete completed ok done finished pass passed',
  FAILED: 'failed fail failure error errored crashed timeout timed_out',
  SKIPPED: 'skipped skip omitted upstream_failed',
  CANCELLED: 'cancelled canceled cancellation aborted abort terminated interrupted',
  LOST: 'lost',
  UNKNOWN: 'unknown',
};

const STATUS_BY_WORD: ReadonlyMap<string, Status> = new Map(
  STATUSES.flatMap((status) => SYNONYMS[status].split(' ').map((word) => [word, status] as const)),
);

/** Reads a status in any letter case and the usual synonyms. Text after a colon (`error: no file`) is ignored. */
export function parseStatus(text: string): Status | undefined {
  const [word = ''] = text.split(':', 1);
  return STATUS_BY_WORD.get(word.trim().toLowerCase().replace(/[ -]/g, '_'));
}

export function parseCheckStatus(text: string): CheckStatus | undefined {
  if (/^\s*warn(ed|ing)?\s*(:|$)/i.test(text)) return 'WARN';
  const status = /^(true|false)$/i.test(text) ? (/^t/i.test(text) ? 'SUCCESS' : 'FAILED') : parseStatus(text);
  return status && toCheckStatus(status);
}

export function toCheckStatus(status: Status): CheckStatus {
  if (status === 'SUCCESS') return 'PASS';
  if (status === 'FAILED') return 'FAIL';
  return status === 'SKIPPED' ? 'SKIPPED' : 'UNKNOWN';
}

/** A status in the words of a kind of node, for a report that did not know what it was about. */
export function statusFor(kind: string, status: Status | CheckStatus): Status | CheckStatus {
  const isOfCheck = status === 'PASS' || status === 'WARN' || status === 'FAIL';
  if (kind === 'check') return isOfCheck ? status : toCheckStatus(status);
  return isOfCheck ? (status === 'FAIL' ? 'FAILED' : 'SUCCESS') : status;
}

/** The outcomes of work that stopped before it was done. */
export const CUT_SHORT: readonly (Status | CheckStatus)[] = ['FAILED', 'LOST', 'CANCELLED'];

/** Of a run, step, asset or check. */
export function isFailure({ status }: { status: Status | CheckStatus }): boolean {
  return status === 'FAILED' || status === 'FAIL' || status === 'LOST';
}
