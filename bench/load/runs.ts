import { type Chance, createChance } from '../../src/demo/chance.js';
import type { AttributeValue, Span } from '../../src/model/telemetry.js';
import { attributes, combine, originOf, type Sample, TraceBuilder, times } from './traffic.js';

const DAGSTER = originOf('dagster', 'dagster_otel');
const DBT = { ...DAGSTER, scopeName: 'dagster_otel.dbt' };
const PROGRAM = originOf('etl', 'etl');
const CHECKS = ['not_null', 'unique'];
const RECORDS_PER_SPAN = 100;

const TIMED_OUT: Partial<Span> = {
  statusCode: 'ERROR',
  statusMessage: 'ConnectionError: the API timed out',
  events: [
    {
      name: 'exception',
      time: undefined,
      attributes: attributes({
        'exception.type': 'ConnectionError',
        'exception.message': 'the API timed out',
        'exception.stacktrace': times(
          10,
          (line) => `  File "/app/jobs/module_${line}.py", line ${line}, in run\n`,
        ).join(''),
      }),
    },
  ],
};

/** Makes a run of the numbered pipeline. A pipeline's number decides its size. */
export type RunMaker = (pipeline: number, chance: Chance) => Sample;

/** 10 to 60 spans: ops with fan-in and now and then a retry, then dbt models with two tests each. */
export function dagsterRun(pipeline: number, chance: Chance): Sample {
  const [ops, models] = [3 + (pipeline % 9), 2 + ((pipeline * 7) % 15)];
  const trace = new TraceBuilder(chance);
  const run = { 'dagster.run_id': chance.uuid(), 'dagster.job_name': `dagster_job_${pipeline}` };
  const done: Span[] = [];

  function step(name: string, retry: number, more: Partial<Span>, inside?: (spanId: string) => void): Span {
    const own = attributes({ ...run, 'dagster.step_key': name, 'dagster.retry_number': retry });
    return trace.add(
      { origin: DAGSTER, name, attributes: own, parentSpanId: done.at(-1)?.spanId, ...more },
      20,
      inside,
    );
  }
  function model(key: string, stepId: string): void {
    const asset = { 'dagster.asset_key': key };
    const { spanId } = trace.add({ origin: DBT, name: key, parentSpanId: stepId, attributes: attributes(asset) }, 5);
    for (const name of CHECKS.map((check) => `${check}_${key}_id`)) {
      const own = attributes({ ...asset, 'dagster.check_name': name });
      const statusCode = chance.happens(0.01) ? 'ERROR' : 'UNSET';
      trace.add({ origin: DBT, name, parentSpanId: spanId, attributes: own, statusCode }, 1);
    }
  }

  for (let op = 0; op < ops; op++) {
    const failed = chance.happens(0.03) ? [step(`prepare_${op}`, 0, TIMED_OUT)] : [];
    const links = [...failed, ...(op % 3 === 2 ? done.slice(-2, -1) : [])].map(({ traceId, spanId }) => ({
      traceId,
      spanId,
      attributes: attributes({}),
    }));
    done.push(step(`prepare_${op}`, failed.length, { links }));
  }
  step('dbt_models', 0, {}, (stepId) => times(models, (index) => model(`mart_${pipeline}_table_${index}`, stepId)));
  const rows = {
    pipeline_runs: 1,
    pipeline_steps: ops + 1,
    pipeline_dataset_runs: models,
    pipeline_checks: 2 * models,
  };
  return { spans: trace.spans, rows };
}

type AddNode = (
  name: string,
  parent: string,
  own: Record<string, AttributeValue>,
  inside?: (id: string) => void,
) => void;

/** A run in the `pipeline.*` convention, around the nodes that `fill` adds. */
function programRun(name: string, chance: Chance, fill: (add: AddNode, runSpanId: string) => void): Span[] {
  const trace = new TraceBuilder(chance);
  const add: AddNode = (node, parent, own, inside) => {
    const prefixed = new Map(Object.entries(own).map(([key, value]) => [`pipeline.${key}`, value]));
    trace.add({ origin: PROGRAM, name: node, parentSpanId: parent || undefined, attributes: prefixed }, 5, inside);
  };
  add(name, '', { kind: 'run', name, run_id: chance.uuid(), triggered_by: 'cron' }, (id) => fill(add, id));
  return trace.spans;
}

/** 10 to 58 spans: steps that each load an asset and check it. */
export function loadingRun(pipeline: number, chance: Chance, steps: number = 3 + ((pipeline * 5) % 17)): Sample {
  const spans = programRun(`etl_${pipeline}`, chance, (add, run) => {
    for (let index = 0; index < steps; index++) {
      const table = `warehouse.source_${pipeline}_table_${index}`;
      const step = { kind: 'step', rows_read: chance.count(50_000), depends_on: index ? [`load_${index - 1}`] : [] };
      const asset = { kind: 'asset', rows_written: chance.count(50_000), target_table: table, load_mode: 'append' };
      const check = { kind: 'check', status: chance.happens(0.01) ? 'fail' : 'pass' };
      add(`load_${index}`, run, step, (id) => add(table, id, asset, (assetId) => add('row_count', assetId, check)));
    }
  });
  return {
    spans,
    rows: { pipeline_runs: 1, pipeline_steps: steps, pipeline_dataset_runs: steps, pipeline_checks: steps },
  };
}

/** 500 records that each pass three stages. */
export function recordsRun(pipeline: number, chance: Chance): Sample {
  const batches = times(5, () => times(RECORDS_PER_SPAN, () => chance.uuid()));
  const spans = programRun(`invoices_${pipeline}`, chance, (add, run) => {
    for (const stage of ['fetch', 'parse', 'book']) {
      for (const record_id of batches) add(stage, run, { kind: 'record', record_id, 'metadata.source': 'sftp' });
    }
  });
  return { spans, rows: { pipeline_runs: 1, pipeline_records: batches.flat().length } };
}

/** One Dagster run with a step mapped over `steps` items. */
export function mappedRun(steps: number): Sample {
  const chance = createChance('mapped');
  const trace = new TraceBuilder(chance);
  const run = { 'dagster.run_id': chance.uuid(), 'dagster.job_name': `backfill_${steps}`, 'dagster.retry_number': 0 };
  for (let index = 0; index < steps; index++) {
    const key = index === 0 ? 'list_files' : `load[file_${index}]`;
    const own = attributes({ ...run, 'dagster.step_key': key });
    trace.add({ origin: DAGSTER, name: key, parentSpanId: trace.spans[0]?.spanId, attributes: own }, 0.01);
  }
  return { spans: trace.spans, rows: { pipeline_runs: 1, pipeline_steps: steps } };
}

/** `count` runs, one after another, spread over the makers and over 20 pipelines of each. */
export function runs(count: number, makers: readonly RunMaker[] = [dagsterRun, loadingRun]): Sample {
  const chance = createChance('runs');
  const rounds = times(count / makers.length, (round) => makers.map((make) => make(round % 20, chance)));
  return combine(rounds.flat());
}

/** The same runs going on all at once, so that each one's spans are spread over many requests. */
export function concurrently({ spans, rows }: Sample): Sample {
  return { spans: spans.toSorted((a, b) => (a.end ?? 0) - (b.end ?? 0)), rows };
}
