import { addTotal, type KeyedSummary, OVERFLOW, type Summary, type SummaryKey, summaryId } from '../model/summary.js';
import type { Labelled, Labels } from './family.js';

function labelsOf({ kind, owner, name, environment }: SummaryKey): Labels {
  if (kind === 'step') return { pipeline: owner, step: name, environment };
  return kind === 'check' ? { asset: owner, check: name, environment } : { [kind]: name, environment };
}

/** Decides which summaries of one kind get series, and what a scrape sees of them. */
export class SeriesOfKind {
  private scraped: Set<string> | undefined;

  constructor(private readonly cap: number) {}

  /**
   * Past the cap, totals are added to one overflow series. Totals that are new since the last scrape read zero this
   * once: Prometheus cannot see the increase of a counter that is born at 1.
   */
  forScrape(summaries: readonly KeyedSummary[]): Labelled<Summary>[] {
    const named = summaries.filter(({ name }) => name !== OVERFLOW);
    const rest = [...named.splice(this.cap), ...summaries.filter(({ name }) => name === OVERFLOW)];
    const [example] = rest;
    if (example) {
      const summary: Summary = { totals: {}, latest: {} };
      for (const other of rest)
        for (const [name, amount] of Object.entries(other.summary.totals)) addTotal(summary, name, amount);
      named.push({ kind: example.kind, environment: '', owner: OVERFLOW, name: OVERFLOW, summary });
    }

    const before = this.scraped;
    const now = new Set<string>();
    this.scraped = now;
    return named.map((each) => {
      const id = summaryId(each);
      now.add(id);
      const isNew = before !== undefined && !before.has(id);
      return { labels: labelsOf(each), subject: isNew ? { totals: {}, latest: each.summary.latest } : each.summary };
    });
  }
}
