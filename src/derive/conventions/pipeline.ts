import type { Annex, Finding, NodeFact, Whereabouts } from '../../model/fact.js';
import type { Origin, Span } from '../../model/telemetry.js';
import {
  applyValues,
  BATCH_EVENT,
  batchEvent,
  noteProblems,
  PIPELINE,
  readKind,
  recordMarks,
  shareLoad,
  writtenAssets,
} from './pipeline-attributes.js';
import type { PipelineValues } from './pipeline-values.js';
import { linksOf, spanFact, text, whereabouts } from './span-fact.js';

export const PIPELINE_MARKS = { attributePrefixes: ['pipeline.'], eventNames: [BATCH_EVENT] };

/**
 * The `pipeline.*` convention, for any program with an OpenTelemetry SDK. It reads a span that no other convention
 * recognised, and enriches the `recognised` findings of one that did.
 */
export function readPipelineSpan(span: Span, values: PipelineValues, recognised: Finding[]): Finding[] {
  const findings = recognised.length > 0 ? enrich(span, values, recognised) : readOwn(span, values);
  for (const { name, attributes, time = span.end } of span.events) {
    if (name !== BATCH_EVENT || time === undefined) continue;
    // A node's span already says which run it is in.
    const from = findings.length > 0 ? whereabouts(span) : namedRun(whereabouts(span), values, span.origin);
    findings.push({ kind: 'annex', from, item: batchEvent(attributes, time) });
  }
  return findings;
}

/** Adds the pipeline and run id, from the item's own attributes or else its resource's. */
export function namedRun<Place extends Whereabouts>(place: Place, values: PipelineValues, { resource }: Origin): Place {
  place.pipeline = values.text('name') ?? text(resource.get('pipeline.name'));
  place.runId = values.text('run_id') ?? text(resource.get('pipeline.run_id'));
  return place;
}

function readOwn(span: Span, values: PipelineValues): Finding[] {
  const kind = readKind(values);
  if (kind === undefined) return [];
  if (kind === 'record') return readRecords(span, values);
  const name = (kind === 'run' ? undefined : values.text(kind)) ?? span.name;
  const fact = namedRun(spanFact(span, PIPELINE, kind, name || kind), values, span.origin);
  fact.links = kind === 'step' ? linksOf(span) : undefined;
  applyValues(fact, values);
  const assets = writtenAssets(fact, values);
  noteProblems(fact, values);
  return [fact, ...assets];
}

function readRecords(span: Span, values: PipelineValues): Annex[] {
  const time = span.end ?? span.start;
  if (time === undefined) {
    values.problems.push('a record span has no usable time');
    return [];
  }
  // Anchored at the parent, so that a span for each record does not make an anchor for each record.
  const from = namedRun(
    { ...whereabouts(span), spanId: span.parentSpanId, parentSpanId: undefined },
    values,
    span.origin,
  );
  return recordMarks(values, from, {
    stage: span.name,
    status: span.statusCode === 'ERROR' ? 'FAILED' : 'SUCCESS',
    time,
  });
}

function enrich(span: Span, values: PipelineValues, findings: Finding[]): Finding[] {
  const [node] = findings;
  if (node === undefined || node.kind === 'annex' || node.kind === 'trigger') return findings;
  if (node.kind === 'run') {
    node.pipeline = values.text('name') ?? text(span.origin.resource.get('pipeline.name')) ?? node.pipeline;
  }
  if (values.isEmpty) return findings;
  applyValues(node, values);
  const written = writtenAssets(node, values);
  const implied = findings.filter(
    (found): found is NodeFact => found.kind === 'asset' && found.certainty === 'implied',
  );
  const [onlyAsset] = implied;
  if (onlyAsset && implied.length === 1 && written.length === 0) {
    shareLoad(node, onlyAsset);
    onlyAsset.status = node.status;
  }
  noteProblems(node, values);
  return [...findings, ...written];
}
