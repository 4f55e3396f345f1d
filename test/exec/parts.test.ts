import { describe, expect, it } from 'vitest';
import { findDestination, withAdvice } from '../../src/exec/destination.js';
import { JsonLines } from '../../src/exec/json-lines.js';
import { findPlace, placeVariables } from '../../src/exec/place.js';
import { Tail } from '../../src/exec/tail.js';

const UUID = '0b9c6e7e-5b53-4c0e-9d5e-0d1f4f1f8a11';
const TRACEPARENT = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;

describe('the place of a command', () => {
  const outer = findPlace({ pipeline: 'nightly' }, 'job.sh', {});
  const inside = placeVariables(outer);

  it('is a step, named after the command, inside another', () => {
    for (const options of [{}, { pipeline: 'nightly' }, { runId: outer.runId }]) {
      const { run, ...place } = findPlace(options, '/usr/bin/psql', inside);
      expect(run).toBeUndefined();
      expect(place).toMatchObject({
        runId: outer.runId,
        own: { kind: 'step', name: 'psql', traceId: outer.own.traceId, parentSpanId: outer.own.spanId },
      });
    }
  });

  it('is a run of its own when it names another pipeline', () => {
    const place = findPlace({ pipeline: 'other' }, 'x', inside);
    expect(place.own.kind).toBe('run');
    expect(place.runId).not.toBe(outer.runId);
  });

  it('leaves the enclosing run when told to join another', () => {
    expect(findPlace({ runId: UUID }, 'x', inside)).toMatchObject({
      pipeline: undefined,
      own: { parentSpanId: undefined },
    });
  });

  it('is a step under whatever set TRACEPARENT, unless that is malformed', () => {
    expect(findPlace({}, 'x', { TRACEPARENT }).own).toMatchObject({ kind: 'step', parentSpanId: 'b'.repeat(16) });
    for (const bad of ['', 'nonsense', TRACEPARENT.replaceAll('a', '0')]) {
      expect(() => findPlace({}, 'x', { TRACEPARENT: bad })).toThrow('give --pipeline');
    }
  });

  it('needs a pipeline to join a run whose id is not a UUID', () => {
    expect(() => findPlace({ runId: '2026-03-01' }, 'x', {})).toThrow('give --pipeline too');
  });
});

describe('the destination', () => {
  it.each([
    [{}, 'http://localhost:4318'],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'https://example.com/otlp' }, 'https://example.com/otlp'],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'example.com:4317' }, 'http://example.com:4318'],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://example.com:9/v1/traces' }, 'http://example.com:9'],
  ])('of %j is %s', (env, endpoint) => {
    expect(findDestination({}, env).endpoint).toBe(endpoint);
  });

  it("never redirects a child's exporter, nor gives our token to one that points elsewhere", () => {
    const options = { endpoint: 'http://ours.example', sendToken: 't' };
    const names = (env) =>
      Object.keys(findDestination(options, env).variables).filter((name) => name.startsWith('OTEL'));
    expect(names({ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://theirs.example' })).toEqual([]);
    expect(findDestination(options, {}).variables).toMatchObject({
      OTEL_EXPORTER_OTLP_ENDPOINT: 'http://ours.example',
      OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Bearer%20t',
    });
  });
});

describe('JSON lines', () => {
  function attributesOf(output: string, chunkSize: number) {
    const lines = new JsonLines();
    const read = lines.reader();
    const bytes = Buffer.from(output);
    for (let at = 0; at < bytes.length; at += chunkSize) read(bytes.subarray(at, at + chunkSize));
    read();
    return lines.attributes();
  }

  it.each([1, 7, 1000])('are summed, in chunks of %i bytes', (chunkSize) => {
    const output = [
      '\uFEFF{"level":30,"time":1700000000,"pid":7,"user_id":4,"rows_written":2,"größe":1.5,"progress_done":1}\r',
      'plain text {"rows_written":100}',
      '{not json}',
      '{"rows_written":3,"skipped":0,"name":"x","nested":{"n":1},"progress_done":2,"watermark":"2026-03-01"}',
    ].join('\n');
    expect(attributesOf(output, chunkSize)).toEqual({
      'pipeline.rows_written': 5,
      'pipeline.stats.größe': 1.5,
      'pipeline.stats.skipped': 0,
      'pipeline.progress.done': 2,
      'pipeline.watermark': '2026-03-01',
    });
  });

  it('pass over a huge line, and keep at most 100 counters besides the row counts', () => {
    const many = Object.fromEntries(Array.from({ length: 150 }, (_, index) => [`n${index}`, 1]));
    const output = `{"huge":1,"text":"${'x'.repeat(200_000)}"}\n${JSON.stringify(many)}\n{"rows_written":1}`;
    const names = Object.keys(attributesOf(output, 4096));
    expect(names).toHaveLength(101);
    expect(names).toContain('pipeline.rows_written');
    expect(names).not.toContain('pipeline.stats.huge');
  });
});

it('keeps the last whole lines of stderr, without colours', () => {
  const tail = new Tail();
  tail.add(Buffer.from(`password=${'x'.repeat(5000)}\nfirst\r\n`));
  tail.add(Buffer.from('\x1b[31mlast\x1b[0m\n\n'));
  expect(tail.text()).toBe('first\nlast');
});

it('says what to mend when a report is refused', () => {
  expect(withAdvice('HTTP 401 Unauthorized')).toContain('RUNSPAN_SEND_TOKEN');
  expect(withAdvice('Parse Error: Expected HTTP/')).toContain('4318');
  expect(withAdvice('connect ECONNREFUSED')).toBe('connect ECONNREFUSED');
});
