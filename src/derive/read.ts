import type { Finding } from '../model/fact.js';
import type { LogRecord, Micros, Span, SpanMarks } from '../model/telemetry.js';
import type { Convention } from './conventions/convention.js';
import { PIPELINE_MARKS, readPipelineSpan } from './conventions/pipeline.js';
import { PIPELINE } from './conventions/pipeline-attributes.js';
import { readPipelineLog } from './conventions/pipeline-logs.js';
import { PipelineValues } from './conventions/pipeline-values.js';
import { type Expansion, limitCopies } from './expansion.js';
import { maskText } from './mask.js';
import { sanitize } from './sanitize.js';

export interface Reading {
  /** Empty when no convention took the item. */
  convention: string;
  findings: Finding[];
  /** The first thing wrong with it. */
  problem: string | undefined;
}

export function marksOf(conventions: readonly Convention[]): SpanMarks[] {
  return [...conventions.map((convention) => convention.marks), PIPELINE_MARKS];
}

export function readSpan(span: Span, conventions: readonly Convention[], expansion: Expansion): Reading {
  const values = new PipelineValues(span.attributes);
  for (const convention of conventions) {
    const recognised = convention.read(span);
    if (recognised.length > 0)
      return reading(convention.name, readPipelineSpan(span, values, recognised), values, expansion);
  }
  return reading(PIPELINE, readPipelineSpan(span, values, []), values, expansion);
}

/** A record with no time of its own takes the time it was received. */
export function readLog(log: LogRecord, receivedAt: Micros, expansion: Expansion): Reading {
  const values = new PipelineValues(log.attributes);
  return reading(PIPELINE, readPipelineLog(log, values, log.time ?? receivedAt), values, expansion);
}

function reading(convention: string, findings: Finding[], values: PipelineValues, expansion: Expansion): Reading {
  limitCopies(findings, values.problems);
  if (!expansion.admits(findings)) return { convention, findings: [], problem: undefined };
  findings.forEach(sanitize);
  const [problem] = values.problems;
  return { convention: findings.length > 0 ? convention : '', findings, problem: problem && maskText(problem) };
}
