import { hash } from 'node:crypto';
import { ownIdentity, serviceIdentity } from '../derive/run-identity.js';
import { getOrCreate } from '../model/collections.js';
import { digest } from '../model/digest.js';
import type { AnchorFact, Annex, BatchEvent, Fact, Finding, LogLine, RecordMark } from '../model/fact.js';
import type { Anchored } from '../store/write/annexes.js';
import type { WrittenFact } from './derivation.js';

/** New facts that lead to the same trace and run. */
export interface Parcel {
  traceId: string | undefined;
  runId: string | undefined;
  facts: WrittenFact[];
  /** When the latest was received, in milliseconds. */
  heardAt: number;
}

interface AnchorSpan {
  anchor: AnchorFact;
  first: number;
  last: number;
  heardAt: number;
}

/** What some requests said, ready to store. */
export class Arrivals {
  readonly logLines: Anchored<LogLine>[] = [];
  readonly batchEvents: Anchored<BatchEvent>[] = [];
  readonly recordMarks: Anchored<RecordMark>[] = [];
  private readonly byKeys = new Map<string, Parcel>();
  private readonly anchors = new Map<string, AnchorSpan>();
  private latest: Parcel | undefined;

  constructor(private readonly batchSampling: number) {}

  add(finding: Finding, heardAt: number): void {
    if (finding.kind === 'annex') this.addAnnex(finding, heardAt);
    else this.addFact(finding, heardAt);
  }

  /** Call once, when all has been added. */
  parcels(): Parcel[] {
    for (const { anchor, first, last, heardAt } of this.anchors.values()) {
      for (const at of new Set([first, last])) this.addFact({ ...anchor, at }, heardAt);
    }
    return [...this.byKeys.values()];
  }

  private addFact(fact: Fact, heardAt: number): void {
    const { traceId } = fact;
    const runId = (ownIdentity(fact) ?? (traceId === undefined ? serviceIdentity(fact) : undefined))?.runId;
    let parcel = this.latest;
    if (parcel === undefined || parcel.traceId !== traceId || parcel.runId !== runId) {
      parcel = getOrCreate(this.byKeys, `${traceId} ${runId}`, () => ({
        traceId,
        runId,
        facts: [],
        heardAt,
      }));
      this.latest = parcel;
    }
    parcel.facts.push({ fact, line: JSON.stringify(fact), isStored: false });
    parcel.heardAt = Math.max(parcel.heardAt, heardAt);
  }

  private addAnnex({ from, item }: Annex, heardAt: number): void {
    // Sampled by content, so that a repeated event meets the same fate.
    if (item.kind === 'batch' && this.batchSampling > 1 && digest(JSON.stringify(item)) % this.batchSampling !== 0)
      return;
    const place = JSON.stringify(from);
    const span = getOrCreate(this.anchors, place, (): AnchorSpan => {
      const anchor: AnchorFact = { kind: 'anchor', id: hash('sha256', place).slice(0, 32), ...from };
      return { anchor, first: item.time, last: item.time, heardAt };
    });
    span.first = Math.min(span.first, item.time);
    span.last = Math.max(span.last, item.time);
    span.heardAt = Math.max(span.heardAt, heardAt);

    const anchor = span.anchor.id;
    if (item.kind === 'log') this.logLines.push({ anchor, item });
    else if (item.kind === 'batch') this.batchEvents.push({ anchor, item });
    else this.recordMarks.push({ anchor, item });
  }
}
