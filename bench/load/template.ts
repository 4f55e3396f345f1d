import type { Micros, Signal } from '../../src/model/telemetry.js';
import { inspectRequest } from '../../src/otlp/inspect.js';
import { type Field, fieldsOf, MESSAGE_NAMES, type MessageName, REQUEST_MESSAGE } from '../../src/otlp/schema.js';
import { readEnd, skipField, WireReader } from '../../src/otlp/wire.js';

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const FIELDS = new Map<MessageName, Field[]>(MESSAGE_NAMES.map((name) => [name, fieldsOf(name)]));

/** An encoded request that knows where its ids and times are, so that a fresh copy costs no encoding. */
export class Template {
  readonly items: number;
  readonly #body: Buffer;
  readonly #ids: number[] = [];
  readonly #uuids: { at: number; head: number }[] = [];
  readonly #times: { at: number; nanos: bigint }[] = [];

  constructor(
    readonly signal: Signal,
    body: Uint8Array,
  ) {
    const reader = new WireReader(body);
    this.#body = reader.buf;
    this.items = inspectRequest(signal, body).count;
    this.#survey(reader, REQUEST_MESSAGE[signal], reader.len);
  }

  get latest(): Micros {
    return this.#times.reduce((most, { nanos }) => Math.max(most, Number(nanos / 1000n)), 0);
  }

  /** Copies made with one `salt` refer to each other as the originals do. */
  stamp(salt: number, shift: Micros): Buffer {
    const body = Buffer.from(this.#body);
    const view = new DataView(body.buffer, body.byteOffset, body.length);
    const shiftNanos = BigInt(shift) * 1000n;
    for (const at of this.#ids) view.setInt32(at, view.getInt32(at) ^ salt);
    for (const { at, nanos } of this.#times) view.setBigUint64(at, nanos + shiftNanos, true);
    for (const { at, head } of this.#uuids) body.write(((head ^ salt) >>> 0).toString(16).padStart(8, '0'), at);
    return body;
  }

  #survey(reader: WireReader, message: MessageName, end: number): void {
    while (reader.pos < end) {
      const tag = reader.tag();
      const field = FIELDS.get(message)?.find((known) => known.tag === tag);
      if (field?.isMessage) this.#survey(reader, field.type as MessageName, readEnd(reader));
      else if (field?.type === 'traceId' || field?.type === 'spanId' || field?.type === 'string') {
        const fieldEnd = readEnd(reader);
        if (field.type === 'string') this.#findUuids(reader.pos, fieldEnd);
        else if (fieldEnd > reader.pos) this.#ids.push(reader.pos);
        reader.pos = fieldEnd;
      } else {
        const nanos = field?.type === 'time' && reader.buf.readBigUInt64LE(reader.pos);
        if (nanos) this.#times.push({ at: reader.pos, nanos });
        skipField(reader, tag);
      }
    }
  }

  #findUuids(start: number, end: number): void {
    for (const match of this.#body.toString('latin1', start, end).matchAll(UUID)) {
      this.#uuids.push({ at: start + match.index, head: Number.parseInt(match[0], 16) });
    }
  }
}
