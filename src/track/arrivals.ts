import { hash } from 'node:crypto';
import { Expansion } from '../derive/expansion.js';
import { ownIdentity, serviceIdentity } from '../derive/run-identity.js';
import { getOrCreate } from '../model/collections.js';
import { digest } from '../model/digest.js';
import type { AnchorFact, Annex, BatchEvent, Fact, Finding, LogLine, RecordMark } from '../model/fact.js';
import type { Anchored } from '../store/write/annexes.js';

/** What has arrived for one trace and run. */
export interface Parcel {
  traceId: string | undefined;
  runId: string | undefined;
  facts: Fact[];
  logLines: Anchored<LogLine>[];
  batchEvents: Anchored<BatchEvent>[];
  recordMarks: Anchored<RecordMark>[];
  /** When the latest was received, in milliseconds. */
  heardAt: number;
}

export function keysOf({ traceId, runId }: Parcel): string[] {
  return [traceId, runId].filter((key) => key !== undefined);
}

export function sizeOf({ facts, logLines, batchEvents, recordMarks }: Parcel): number {
  return facts.length + logLines.length + batchEvents.length + recordMarks.length;
}

interface AnchorSpan {
  anchor: AnchorFact;
  parcel: Parcel;
  first: number;
  last: number;
}

/** What some requests said, ready to store. */
export class Arrivals {
  readonly expansion = new Expansion();
  private readonly byKeys = new Map<string, Parcel>();
  private readonly anchors = new Map<string, AnchorSpan>();
  private latest: Parcel | undefined;

  constructor(private readonly batchSampling: number) {}

  add(finding: Finding, heardAt: number): void {
    if (finding.kind === 'annex') this.addAnnex(finding, heardAt);
    else this.parcelFor(finding, heardAt).facts.push(finding);
  }

  /** Call once, when all has been added. */
  parcels(): Parcel[] {
    for (const { anchor, parcel, first, last } of this.anchors.values()) {
      for (const at of new Set([first, last])) parcel.facts.push({ ...anchor, at });
    }
    return [...this.byKeys.values()];
  }

  private parcelFor(fact: Fact, heardAt: number): Parcel {
    const { traceId } = fact;
    const runId = (ownIdentity(fact) ?? (traceId === undefined ? serviceIdentity(fact) : undefined))?.runId;
    let parcel = this.latest;
    if (parcel === undefined || parcel.traceId !== traceId || parcel.runId !== runId) {
      const empty = (): Parcel => ({
        traceId,
        runId,
        facts: [],
        logLines: [],
        batchEvents: [],
        recordMarks: [],
        heardAt,
      });
      parcel = getOrCreate(this.byKeys, `${traceId} ${runId}`, empty);
      this.latest = parcel;
    }
    parcel.heardAt = Math.max(parcel.heardAt, heardAt);
    return parcel;
  }

  private addAnnex({ from, item }: Annex, heardAt: number): void {
    // Sampled by content, so that a repeated event meets the same fate.
    if (item.kind === 'batch' && this.batchSampling > 1 && digest(JSON.stringify(item)) % this.batchSampling !== 0)
      return;
    const holdsRecords = item.kind === 'record' || undefined;
    const place = JSON.stringify([from, holdsRecords]);
    const span = getOrCreate(this.anchors, place, (): AnchorSpan => {
      const anchor: AnchorFact = { kind: 'anchor', id: hash('sha256', place).slice(0, 32), ...from, holdsRecords };
      return { anchor, parcel: this.parcelFor(anchor, heardAt), first: item.time, last: item.time };
    });
    span.first = Math.min(span.first, item.time);
    span.last = Math.max(span.last, item.time);

    const { parcel } = span;
    const anchor = span.anchor.id;
    parcel.heardAt = Math.max(parcel.heardAt, heardAt);
    if (item.kind === 'log') parcel.logLines.push({ anchor, item });
    else if (item.kind === 'batch') parcel.batchEvents.push({ anchor, item });
    else parcel.recordMarks.push({ anchor, item });
  }
}
