import { spawn } from 'node:child_process';
import { once } from 'node:events';
import getPort from 'get-port';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/lib/package-file.js';
import { derivedTraceId } from '../../src/model/derived-trace.js';
import { attributes, spanId, traceRequest } from '../otlp/requests.js';
import type { OtlpJson } from '../support/otlp-json.js';
import { cleanEnvironment } from '../support/program.js';
import { startServer } from '../support/server.js';
import { traceId, uuid } from '../support/telemetry.js';
import { toolPath } from '../support/tools.js';
import { openDestination } from './destinations.js';
import { outline, POLLED_RUN_SPANS, polledRun, trackingTo } from './polled-run.js';

const at = { grpc: '', http: '', query: '', queryGrpc: '' };
let jaeger: ReturnType<typeof spawn> | undefined;

beforeAll(async () => {
  for (const name of Object.keys(at)) at[name] = `127.0.0.1:${await getPort()}`;
  const env = { ...cleanEnvironment(), ...at, OTEL_TRACES_SAMPLER: 'always_off' };
  const config = `--config=${packageFile('test/forward/jaeger.yaml')}`;
  jaeger = spawn(toolPath('jaeger', 'jaeger'), [config], { env, stdio: 'ignore' });
  const isUp = () => Promise.all([at.query, at.http].map((each) => fetch(`http://${each}`))).then(Boolean, () => false);
  while (!(await isUp())) {
    expect(jaeger.exitCode).toBeNull();
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
});

afterAll(async () => {
  if (jaeger?.kill('SIGKILL')) await once(jaeger, 'exit');
});

const SPANS = 400;

/** A 7 MB request and 50 of one span each, with values that a decode and encode in JavaScript would change. */
function requestsFor(trace: string) {
  const spans = Array.from({ length: SPANS }, (_, index) => ({
    traceId: trace,
    spanId: spanId(index + 1),
    parentSpanId: index > 0 ? spanId(1) : '',
    name: `step ${index} 🚉`,
    kind: 3,
    startTimeUnixNano: '1700000000123456789',
    endTimeUnixNano: '1700000001123456791',
    status: { code: 2, message: 'no such key' },
    events: [{ name: 'exception', timeUnixNano: '1700000000500000001' }],
    links: index > 1 ? [{ traceId: trace, spanId: spanId(index) }] : [],
    ...attributes({
      exact: { intValue: '9007199254740993' },
      whole: { doubleValue: 3 },
      raw: { bytesValue: 'AAEC/w==' },
      padding: { stringValue: 'x'.repeat(20_000) },
      ...(index % 20 === 0 && { 'pipeline.kind': { stringValue: index ? 'step' : 'run' } }),
    }),
  }));
  const resource = attributes({ 'service.name': { stringValue: 'orders' } });
  return [spans.slice(50), ...spans.slice(0, 50).map((span) => [span])].map((some) => traceRequest(some, resource));
}

/** What Jaeger holds of a trace, with its id taken out so that two traces can be compared. */
async function stored(trace: string): Promise<OtlpJson[]> {
  // Unless a trace is read raw, Jaeger notes a missing parent on the stored span, and the note stays once the parent has come.
  const response = await fetch(`http://${at.query}/api/v3/traces/${trace}?raw_traces=true`);
  if (!response.ok) return [];
  const { resourceSpans } = JSON.parse((await response.text()).replaceAll(trace, 'trace')).result;
  return resourceSpans
    .flatMap(({ resource, scopeSpans }) =>
      scopeSpans.flatMap(({ scope, spans }) => spans.map((span) => ({ resource, scope, ...span }))),
    )
    .sort((a, b) => a.spanId.localeCompare(b.spanId));
}

async function whenComplete(trace: string) {
  await expect.poll(async () => (await stored(trace)).length).toBe(SPANS);
  return stored(trace);
}

test.each([
  ['grpc', 'none'],
  ['grpc', 'gzip'],
  ['http', 'none'],
  ['http', 'gzip'],
] as const)(
  'Jaeger holds the same through %s, compression %s, as when sent to directly',
  async (protocol, compression) => {
    const [direct, relayed] = ['direct', 'relayed'].map((way) => traceId(`${way} ${protocol} ${compression}`));
    for (const body of requestsFor(direct!)) {
      const headers = { 'content-type': 'application/x-protobuf' };
      expect((await fetch(`http://${at.http}/v1/traces`, { method: 'POST', headers, body })).status).toBe(200);
    }
    const server = await startServer({ config: { forward: [{ url: `${protocol}://${at[protocol]}`, compression }] } });
    onTestFinished(() => server.stop());
    const [children, ...rest] = requestsFor(relayed!);
    await server.post('traces', children!);
    // Reading the trace before its root has come must leave no mark on it.
    await expect.poll(async () => (await stored(relayed!)).length).toBe(SPANS - rest.length);
    for (const body of rest) await server.post('traces', body);

    const spans = await whenComplete(relayed!);
    expect(spans).toEqual(await whenComplete(direct!));
    expect(spans[0]!.startTimeUnixNano).toBe('1700000000123456789');
    expect(spans[0]!.attributes).toContainEqual({ key: 'exact', value: { intValue: '9007199254740993' } });
    expect(spans[0]!.attributes).toContainEqual({ key: 'whole', value: { doubleValue: 3 } });
  },
);

test.each(['grpc', 'http'] as const)("Jaeger's own size limit over %s leads to smaller requests", async (protocol) => {
  const trace = traceId(`limit ${protocol}`);
  const { destination, logged } = openDestination({ url: `${protocol}://${at[protocol]}`, max_request_mib: 64 });
  const filler = requestsFor(traceId('filler'));
  const bodies = [...filler, ...filler, ...requestsFor(trace)];
  await destination.deliver(bodies.map((body) => ({ signal: 'traces', body, receivedAt: 0 })));
  expect(logged).toEqual([expect.stringContaining('sent again in parts')]);
  await whenComplete(trace);
});

test('Jaeger shows the derived trace of a run that had no spans', async () => {
  const { ingester, sendTraces } = await trackingTo({ url: `grpc://${at.grpc}` });
  await ingester.storePolled(polledRun('a'), 1, false);
  await sendTraces();
  const trace = derivedTraceId(uuid('a'));
  await expect.poll(async () => outline(await stored(trace))).toEqual(POLLED_RUN_SPANS);
  const { data } = await (await fetch(`http://${at.query}/api/traces/${trace}`)).json();
  expect(Object.values(data[0].processes)).toMatchObject([{ serviceName: 'shop' }]);
  // The check begins when its asset ends, which Jaeger remarks on and leaves as it is.
  const warned = data[0].spans.filter(({ warnings }) => warnings?.length > 0);
  expect(warned).toMatchObject([{ operationName: 'unique' }]);
  for (const warning of warned[0].warnings) expect(warning).toContain('clock skew');
  expect(data[0].spans.find(({ operationName }) => operationName === 'nightly').duration).toBe(9e6);
});

test.each([
  ['its UI port', () => ({ url: `http://${at.query}` }), /is this its OTLP port/],
  ['HTTP to its gRPC port', () => ({ url: `http://${at.grpc}` }), /is this its gRPC port/],
  ['gRPC to its HTTP port', () => ({ url: `grpc://${at.http}` }), /UNAVAILABLE/],
  ['logs', () => ({ url: `grpc://${at.grpc}`, signals: ['logs'] }), /UNIMPLEMENTED/],
])('a probe finds a mistake: %s', async (_name, settings, cause) => {
  await expect(openDestination(settings()).destination.probe()).rejects.toThrow(cause);
});
