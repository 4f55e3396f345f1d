import type { Database } from 'lmdb';
import type { SetAsideEntry } from '../model/intake.js';
import type { ExportRequest } from '../model/telemetry.js';
import type { Storage } from './storage.js';

const MAX_ENTRIES = 10_000;
const MAX_REASON_LENGTH = 1000;

/** Requests that a consumer could never deliver, kept for a replay. The oldest make room for new ones. */
export class SetAside {
  readonly #storage: Storage;
  readonly #maxBytes: number;
  readonly #labels: Database<SetAsideEntry, number>;
  readonly #bodies: Database<Uint8Array, number>;
  readonly #counters: Database<number, string>;
  #evicted = 0;
  #held: { entries: number; bytes: number };

  constructor(storage: Storage, maxBytes: number) {
    this.#storage = storage;
    this.#maxBytes = maxBytes;
    this.#labels = storage.table('set-aside');
    this.#bodies = storage.binaryTable('set-aside-bodies');
    this.#counters = storage.table('counters');
    const all = this.list();
    this.#held = { entries: all.length, bytes: totalBytes(all) };
  }

  totals(): { entries: number; bytes: number; evicted: number } {
    return { ...this.#held, evicted: this.#evicted };
  }

  list(): SetAsideEntry[] {
    return [...this.#labels.getRange().map(({ value }) => value)];
  }

  get(id: number): { consumer: string; request: ExportRequest } | undefined {
    const label = this.#labels.get(id);
    const stored = this.#bodies.getBinaryFast(id);
    if (!label || !stored) return undefined;
    const body = new Uint8Array(stored.subarray(0, label.bytes));
    return { consumer: label.consumer, request: { signal: label.signal, receivedAt: label.receivedAt, body } };
  }

  async add(consumer: string, { signal, body, receivedAt }: ExportRequest, reason: string): Promise<number> {
    let id = 0;
    let evicted: SetAsideEntry[] = [];
    await this.#storage.commit(() => {
      id = (this.#counters.get('set-aside') ?? 0) + 1;
      evicted = this.#inTheWayOf(body.length);
      for (const entry of evicted) this.#erase(entry.id);
      const label = { id, consumer, signal, bytes: body.length, receivedAt, setAsideAt: Date.now() };
      void this.#counters.put('set-aside', id);
      void this.#labels.put(id, { ...label, reason: reason.slice(0, MAX_REASON_LENGTH) });
      void this.#bodies.put(id, body);
    });
    this.#evicted += evicted.length;
    this.#count(1 - evicted.length, body.length - totalBytes(evicted));
    return id;
  }

  async remove(id: number): Promise<void> {
    let label: SetAsideEntry | undefined;
    await this.#storage.commit(() => {
      label = this.#labels.get(id);
      this.#erase(id);
    });
    if (label) this.#count(-1, -label.bytes);
  }

  #inTheWayOf(size: number): SetAsideEntry[] {
    const oldest: SetAsideEntry[] = [];
    let bytes = this.#held.bytes + size;
    for (const { value } of this.#labels.getRange()) {
      if (bytes <= this.#maxBytes && this.#held.entries - oldest.length < MAX_ENTRIES) break;
      oldest.push(value);
      bytes -= value.bytes;
    }
    return oldest;
  }

  #erase(id: number): void {
    void this.#labels.remove(id);
    void this.#bodies.remove(id);
  }

  #count(entries: number, bytes: number): void {
    this.#held = { entries: this.#held.entries + entries, bytes: this.#held.bytes + bytes };
  }
}

function totalBytes(entries: readonly SetAsideEntry[]): number {
  return entries.reduce((sum, entry) => sum + entry.bytes, 0);
}
