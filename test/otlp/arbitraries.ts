import fc from 'fast-check';
import type { Signal } from '../../src/model/telemetry.js';
import { requestTypes } from '../support/otlp-schema.js';

const few = <T>(item: fc.Arbitrary<T>, minLength = 0) => fc.array(item, { minLength, maxLength: 3 });
/** Any of the fields may be missing. */
const some = (fields: Record<string, fc.Arbitrary<unknown>>, requiredKeys: string[] = []) =>
  fc.record(fields, { requiredKeys });

const text = fc.oneof(
  fc.constantFrom('pipeline.kind', 'pipeline', 'run.x', 'marked', '__proto__', 'a\0b', 'long '.repeat(40)),
  fc.string({ unit: 'binary', maxLength: 6 }),
);
const id = (size: number) =>
  fc.oneof(
    { weight: 12, arbitrary: fc.uint8Array({ minLength: size, maxLength: size }) },
    { weight: 1, arbitrary: fc.constantFrom(new Uint8Array(size), new Uint8Array(), Uint8Array.of(1, 2)) },
  );
const time = fc.bigInt(0n, 2n ** 64n - 1n).map(String);
const count = fc.nat(2 ** 32 - 1);

const { value, pair } = fc.letrec((tie) => ({
  pair: some({ key: text, value: tie('value') }),
  value: fc.oneof(
    { maxDepth: 3 },
    some({ stringValue: text }),
    fc.record({ boolValue: fc.boolean() }),
    fc.record({ intValue: fc.oneof(fc.integer(), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)).map(String) }),
    // JSON.stringify drops the sign of zero.
    fc.record({ doubleValue: fc.double().filter((number) => !Object.is(number, -0)) }),
    fc.record({ bytesValue: fc.uint8Array() }),
    fc.record({ arrayValue: some({ values: few(tie('value')) }) }),
    fc.record({ kvlistValue: some({ values: few(tie('pair')) }) }),
  ),
}));

const described = { attributes: few(pair), droppedAttributesCount: count };
const context = { traceId: id(16), spanId: id(8), flags: count };
const span = some(
  {
    ...context,
    ...described,
    traceState: text,
    parentSpanId: id(8),
    name: text,
    kind: fc.integer({ min: -1, max: 6 }),
    startTimeUnixNano: time,
    endTimeUnixNano: time,
    events: few(some({ ...described, name: text, timeUnixNano: time })),
    droppedEventsCount: count,
    links: few(some({ ...context, ...described, traceState: text })),
    droppedLinksCount: count,
    status: some({ code: fc.nat(3), message: text }),
  },
  ['traceId', 'spanId'],
);
const logRecord = some({
  ...context,
  ...described,
  timeUnixNano: time,
  observedTimeUnixNano: time,
  severityNumber: fc.nat(24),
  severityText: text,
  eventName: text,
  body: value,
});

/** Requests that use every field of the schema, as protobufjs encodes them. */
export function requests(signal: Signal): fc.Arbitrary<Uint8Array> {
  const [resources, scopes, items, item] =
    signal === 'traces'
      ? (['resourceSpans', 'scopeSpans', 'spans', span] as const)
      : (['resourceLogs', 'scopeLogs', 'logRecords', logRecord] as const);
  const entityRefs = few(some({ schemaUrl: text, type: text, idKeys: few(text), descriptionKeys: few(text) }));
  const scope = some({ ...described, name: text, version: text });
  const scopeGroup = some({ scope, schemaUrl: text, [items]: few(item) }, [items]);
  const resource = some({ ...described, entityRefs });
  return few(some({ resource, schemaUrl: text, [scopes]: few(scopeGroup, 1) }, [scopes]), 1).map((groups) =>
    requestTypes[signal].encode({ [resources]: groups }).finish(),
  );
}

export const damages = fc.array(
  fc.record({
    kind: fc.constantFrom('set', 'set', 'flip', 'flip', 'flip', 'insert', 'remove', 'end'),
    place: fc.noBias(fc.nat()),
    byte: fc.nat(255),
  }),
  { minLength: 1, maxLength: 2 },
);

export function damage(original: Uint8Array, edits: { kind: string; place: number; byte: number }[]): Uint8Array {
  const bytes = [...original];
  for (const { kind, place, byte } of edits) {
    const at = place % (bytes.length || 1);
    if (kind === 'set') bytes[at] = byte;
    else if (kind === 'flip') bytes[at]! ^= 1 << (byte & 7);
    else if (kind === 'insert') bytes.splice(at, 0, byte);
    else bytes.splice(at, kind === 'remove' ? 1 : bytes.length);
  }
  return Uint8Array.from(bytes);
}
