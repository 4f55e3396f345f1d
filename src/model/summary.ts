import type { Micros } from './telemetry.js';

export type SummaryKind = 'pipeline' | 'step' | 'asset' | 'check';

export interface SummaryKey {
  kind: SummaryKind;
  /** Empty where the sender names none. */
  environment: string;
  /** A step's pipeline or a check's asset; otherwise empty. */
  owner: string;
  name: string;
}

/** A value, and the time that decides which of two is the later. */
export type Latest<Value> = [at: Micros, value: Value];

/** Totals only grow and latest values only advance, so summaries can be merged in any order. Stored as JSON. */
export interface Summary {
  /** By final status, and `retries`, `rows`, `seconds` and `le:<bound>` (one duration bucket, not cumulative). */
  totals: Record<string, number>;
  latest: {
    status?: Latest<string>;
    duration?: Latest<number>;
    /** The run of the latest success. */
    success?: Latest<string>;
    rows?: Latest<number>;
    /** Assets only. */
    quality?: Latest<number>;
    /** Assets only: the pipeline that wrote it, and what it read. */
    pipeline?: Latest<string>;
    inputs?: Latest<string[]>;
  };
}

export interface KeyedSummary extends SummaryKey {
  summary: Summary;
}

/** The name that stands for all the pipelines, steps, assets or checks past a cap. */
export const OVERFLOW = '(other)';

/** Upper bounds of the run duration histogram, in seconds. They name stored totals, so they must not change. */
export const DURATION_BUCKETS: readonly number[] = [
  1, 10, 30, 60, 300, 900, 1800, 3600, 7200, 14_400, 28_800, 57_600, 86_400,
];

export function summaryId({ kind, environment, owner, name }: SummaryKey): string {
  return `${kind}\0${environment}\0${owner}\0${name}`;
}

/** On a tie the newer word stands: it is a revision of the same outcome. */
export function advance<Field extends keyof Summary['latest']>(
  { latest }: Summary,
  field: Field,
  value: NonNullable<Summary['latest'][Field]>,
): void {
  if (value[0] >= (latest[field]?.[0] ?? -Infinity)) latest[field] = value;
}

export function addTotal({ totals }: Summary, name: string, amount: number): void {
  totals[name] = (totals[name] ?? 0) + amount;
}

export function mergeSummary(into: Summary, change: Summary): void {
  for (const [name, amount] of Object.entries(change.totals)) addTotal(into, name, amount);
  for (const [field, value] of Object.entries(change.latest)) advance(into, field as keyof Summary['latest'], value);
}
