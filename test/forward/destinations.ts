import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { createDestination } from '../../src/forward/destination.js';
import { destinationSettings } from '../../src/forward/settings.js';
import type { ExportRequest } from '../../src/model/telemetry.js';
import { encodeSpans } from '../support/encode.js';
import { type SinkOptions, startSink } from '../support/sink.js';
import { span } from '../support/telemetry.js';

export const MIB = 1024 * 1024;

/** A destination that lasts as long as the test, and what it logs. */
export function openDestination(settings: object) {
  const logged: string[] = [];
  const logger = pino({}, { write: (line) => logged.push(JSON.parse(line).msg) });
  const destination = createDestination(destinationSettings.parse(settings), logger);
  onTestFinished(() => destination.close());
  return { destination, logged };
}

export async function openSink(protocol: 'grpc' | 'http', options?: SinkOptions) {
  const sink = await startSink(options);
  onTestFinished(() => sink.stop());
  return { sink, url: sink[`${protocol}Url`], names: () => sink.spans().map(({ name }) => name) };
}

/** One request, with a span of about the given size for each name. */
export function spansOf(sizes: Record<string, number>): ExportRequest {
  const { origin } = span({ name: 'any' });
  const spans = Object.entries(sizes).map(([name, size]) =>
    span({ name, attributes: { padding: 'x'.repeat(size) }, overrides: { origin } }),
  );
  return { signal: 'traces', body: encodeSpans(spans), receivedAt: 0 };
}
