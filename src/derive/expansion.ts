import { formatBytes } from '../model/byte-size.js';
import { getOrCreate } from '../model/collections.js';
import type { Annex, Finding } from '../model/fact.js';

/** Up to this many copies of a value are in proportion to what was sent. */
export const FEW_COPIES = 10;
const MAX_BYTES = 64 * 1024 * 1024;
const BYTES_PER_PLANNED_STEP = 200;
export const EXPANDS_TOO_FAR = `the assets, records, retries and planned steps that its spans name come to more than ${formatBytes(MAX_BYTES)}`;

/**
 * A span's inputs go to each asset it names, its metadata to each record and its attributes to each retry, and each
 * part of its plan is a row. So a small request could stand for gigabytes. This bounds what one batch expands to.
 */
export class Expansion {
  /** Whether it has turned down any findings. */
  isExceeded = false;
  private bytesLeft = MAX_BYTES;

  /** Whether there is room for the findings of one span or log record. */
  admits(findings: readonly Finding[]): boolean {
    let bytes = findings.length > FEW_COPIES ? factBytes(findings) : 0;
    for (const finding of findings) {
      if (finding.kind === 'annex') bytes += metadataBytes(finding);
      else if (finding.kind === 'run')
        for (const path of finding.plan ?? []) bytes += path.split('/').length * BYTES_PER_PLANNED_STEP;
    }
    const fits = bytes <= this.bytesLeft;
    if (fits) this.bytesLeft -= bytes;
    else this.isExceeded = true;
    return fits;
  }
}

function metadataBytes({ item }: Annex): number {
  if (item.kind !== 'record' || item.recordIds.length <= FEW_COPIES) return 0;
  return item.recordIds.length * JSON.stringify(item.metadata ?? {}).length;
}

/** The facts share their large values, and each of those is measured once. */
function factBytes(findings: readonly Finding[]): number {
  const sizes = new Map<object, number>();
  let bytes = 0;
  for (const finding of findings) {
    for (const value of finding.kind === 'annex' ? [] : Object.values(finding)) {
      if (typeof value === 'string') bytes += value.length;
      else if (typeof value === 'object') bytes += getOrCreate(sizes, value, () => JSON.stringify(value).length);
    }
  }
  return bytes;
}
