import type { Summary, SummaryKind } from '../../model/summary.js';
import { type Fragment, raw, sql } from './query.js';

type LatestName = keyof Summary['latest'];

/** One of `Summary.latest`'s values, as JSON. */
export function latest(name: LatestName): Fragment {
  return raw(`(summary #> '{latest,${name},1}')`);
}

export function latestAt(name: LatestName): Fragment {
  return raw(`to_timestamp((summary #>> '{latest,${name},0}')::float8 / 1e6)`);
}

export function summariesOf(kind: SummaryKind, environment: string | undefined): Fragment {
  return environment === undefined ? sql`kind = ${kind}` : sql`kind = ${kind} AND environment = ${environment}`;
}
