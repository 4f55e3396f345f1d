import { gzipSync } from 'node:zlib';
import { createChance } from '../../src/demo/chance.js';
import { protobufToJson } from '../../test/support/otlp-json.js';
import { runs } from './runs.js';
import { attributes, originOf, type Request, type Sample, TraceBuilder, type Traffic, times } from './traffic.js';

const SERVICES = times(8, (index) => {
  const server = originOf(`shop-${index}`, 'opentelemetry.instrumentation.fastapi');
  return { server, database: { ...server, scopeName: 'opentelemetry.instrumentation.psycopg' } };
});
const QUERIES_PER_TRACE = 3;
const TRACES_PER_SERVICE = 128;

/** Web requests and their SQL, from one service after another. No convention takes any of it. */
export function ordinarySpans(count: number): Sample {
  const chance = createChance('ordinary');
  const traces = times(count / (QUERIES_PER_TRACE + 1), (index) => {
    const { server, database } = SERVICES[
      Math.floor(index / TRACES_PER_SERVICE) % SERVICES.length
    ] as (typeof SERVICES)[0];
    const trace = new TraceBuilder(chance);
    const request = attributes({
      'http.request.method': 'GET',
      'http.route': '/orders/{id}',
      'http.response.status_code': 200,
      'url.path': `/orders/${chance.count(1e6)}`,
      'url.scheme': 'https',
      'server.address': 'shop.example.com',
      'user_agent.original': 'Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0',
    });
    trace.add({ origin: server, name: 'GET /orders/{id}', attributes: request }, 0.002, (parentSpanId) => {
      for (const table of ['orders', 'customers', 'order_lines']) {
        const query = attributes({
          'db.system.name': 'postgresql',
          'db.namespace': 'shop',
          'db.query.text': `SELECT id, status, updated_at FROM ${table} WHERE order_id = $1`,
          'db.response.returned_rows': chance.count(12),
          'server.address': 'db.example.com',
          'server.port': 5432,
        });
        trace.add({ origin: database, name: `SELECT ${table}`, parentSpanId, attributes: query }, 0.001);
      }
    });
    return trace.spans;
  });
  return { spans: traces.flat(), rows: {} };
}

/** Every twentieth span is a pipeline's, so every request has some. */
export function mixedSpans(): Sample {
  const pipelines = runs(40);
  const ordinary = ordinarySpans(pipelines.spans.length * 19).spans;
  const spans = pipelines.spans.flatMap((span, index) => [...ordinary.slice(index * 19, (index + 1) * 19), span]);
  return { spans, rows: pipelines.rows };
}

export function asJson(request: Request): Request {
  const body = Buffer.from(JSON.stringify(protobufToJson(request.signal, request.body)));
  return { ...request, body, headers: { 'content-type': 'application/json' } };
}

export function gzipped(request: Request): Request {
  return { ...request, body: gzipSync(request.body), headers: { 'content-encoding': 'gzip' } };
}

/** Encodes one cycle beforehand and repeats it, ids and all. Only for spans that are relayed and not stored. */
export function reencoded(traffic: Traffic, encode: (request: Request) => Request): Traffic {
  const requests = [...traffic.cycle()].map(encode);
  return { rows: traffic.rows, cycle: () => requests };
}
