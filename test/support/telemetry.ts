import { createHash } from 'node:crypto';
import type { LogRecord, Span } from '../../src/model/telemetry.js';

/** 2026-03-01T00:00:00Z. Times in these builders are seconds after it. */
export const EPOCH = 1_772_323_200_000_000;
export const at = (seconds) => EPOCH + Math.round(seconds * 1e6);

const hex = (label, length) => createHash('sha256').update(label).digest('hex').slice(0, length);
/** Ids are made from labels, so that a test can say `parent: 'load'`. */
export const traceId = (label) => hex(`trace ${label}`, 32);
export const spanId = (label) => hex(`span ${label}`, 16);
export const uuid = (label) => hex(`run ${label}`, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

const map = (object = {}) => new Map(Object.entries(object).filter(([, value]) => value !== undefined));
const origin = ({ resource, scope }) => ({
  resource: map({ 'service.name': 'test', ...resource }),
  scopeName: scope ?? 'test',
  scopeVersion: '',
});

/**
 * `name` is all that is needed. `id` (default: the name), `parent`, `trace` and `links` are labels; a link may be
 * `[trace, id]`. `error` sets the ERROR status. `overrides` replaces fields of the result.
 */
export function span(given): Span {
  const { name, id = name, trace = 'trace', parent, start = 0, end = start + 1, error } = given;
  return {
    origin: origin(given),
    traceId: traceId(trace),
    spanId: spanId(id),
    parentSpanId: parent && spanId(parent),
    name,
    start: at(start),
    end: at(end),
    statusCode: error === undefined ? 'UNSET' : 'ERROR',
    statusMessage: error ?? '',
    attributes: map(given.attributes),
    events: (given.events ?? []).map((event) => ({
      name: event.name,
      time: at(event.time ?? end),
      attributes: map(event.attributes),
    })),
    links: (given.links ?? []).map((link) => {
      const [linkTrace, linkId] = Array.isArray(link) ? link : [trace, link];
      return { traceId: traceId(linkTrace), spanId: spanId(linkId), attributes: map() };
    }),
    ...given.overrides,
  };
}

/** `span` is the label of the span that the record was written in, if any. */
export function log(given): LogRecord {
  return {
    origin: origin(given),
    context: given.span && { traceId: traceId(given.trace ?? 'trace'), spanId: spanId(given.span) },
    time: at(given.time ?? 0),
    severityNumber: given.severity ?? 9,
    severityText: '',
    eventName: given.eventName ?? '',
    body: given.body ?? null,
    attributes: map(given.attributes),
    ...given.overrides,
  };
}

/** Attributes with `pipeline.` before each key. */
export const pipeline = (attributes) =>
  Object.fromEntries(Object.entries(attributes).map(([key, value]) => [`pipeline.${key}`, value]));

/** A step as dagster-otel sends it. `run` is a label, and the default trace. */
export function dagsterStep({ run, job = 'nightly', retry = 0, attributes, ...rest }): Span {
  return span({
    scope: 'dagster_otel',
    trace: run,
    attributes: {
      'dagster.run_id': uuid(run),
      'dagster.job_name': job,
      'dagster.step_key': rest.name,
      'dagster.retry_number': retry,
      ...attributes,
    },
    ...rest,
  });
}
