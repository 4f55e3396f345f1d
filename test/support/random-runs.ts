import fc from 'fast-check';
import { dagsterStep, log, pipeline, span, uuid } from './telemetry.js';

const outcome = fc.constantFrom('ok', 'ok', 'retried', 'failed');
const stepPlan = fc.record({
  outcome,
  upstreams: fc.uniqueArray(fc.nat(5), { maxLength: 3 }),
  assets: fc.nat(2),
  rows: fc.nat(99),
});
const runPlan = fc.record({
  style: fc.constantFrom('dagster', 'ticked', 'inherited', 'uuid', 'id on resource'),
  steps: fc.array(stepPlan, { minLength: 1, maxLength: 5 }),
});

/** The spans and log records of a few runs, each item as `{ span }` or `{ log }`. */
export const randomRuns = fc.array(runPlan, { minLength: 1, maxLength: 4 }).map((runs) => [
  {
    span: span({
      scope: 'dagster_otel',
      name: 'tick',
      trace: 'tick',
      attributes: { 'dagster.sensor_name': 'files' },
    }),
  },
  ...runs.flatMap((plan, index) =>
    (['dagster', 'ticked'].includes(plan.style) ? dagsterRun : pipelineRun)(plan, `run ${index}`, index * 1000),
  ),
]);

function attemptsOf({ outcome }) {
  return { ok: [undefined], retried: ['flaky', undefined], failed: ['broken'] }[outcome];
}

function dagsterRun({ style, steps }, run, since) {
  const trace = style === 'ticked' ? 'tick' : run;
  return steps.flatMap((step, index) => {
    const id = `${run} ${index}`;
    const [parent = style === 'ticked' ? 'tick' : undefined, ...links] = step.upstreams
      .filter((up) => up < index)
      .map((up) => `${run} ${up}`);
    const start = since + index * 100;
    const attempts = attemptsOf(step).map((error, retry, all) =>
      dagsterStep({
        run,
        trace,
        name: `op[${index}]`,
        id: retry === all.length - 1 ? id : `${id} failed`,
        retry,
        error,
        parent,
        links: retry ? [...links, `${id} failed`] : links,
        start: start + retry * 40,
        end: start + retry * 40 + 30,
      }),
    );
    const dbt = Array.from({ length: step.assets }, (_, n) => {
      const asset = `model ${index} ${n}`;
      const common = { scope: 'dagster_otel.dbt', trace, start: start + (attempts.length - 1) * 40 + n + 1 };
      return [
        span({ ...common, name: asset, id: `${id} ${n}`, parent: id, attributes: { 'dagster.asset_key': asset } }),
        span({
          ...common,
          name: 'unique',
          id: `${id} ${n} check`,
          parent: `${id} ${n}`,
          error: n ? 'failed' : undefined,
          attributes: { 'dagster.asset_key': asset, 'dagster.check_name': 'unique' },
        }),
      ];
    });
    return [...attempts, ...dbt.flat()].map((each) => ({ span: each }));
  });
}

function pipelineRun({ style, steps }, run, since) {
  const id = style === 'uuid' ? uuid(run) : run;
  const resource = style === 'inherited' ? {} : pipeline({ run_id: id });
  const inRun = { trace: run, resource };
  const plan = [...steps.keys()].map((index) => `all/task ${index}`).concat('never');
  const items = [
    {
      log: log({
        ...inRun,
        span: 'run',
        time: since,
        attributes: pipeline({ kind: 'run', name: 'etl', run_id: id, plan }),
      }),
    },
    {
      span: span({
        ...inRun,
        name: 'etl',
        id: 'run',
        start: since,
        end: since + 900,
        attributes: pipeline({ kind: 'run', run_id: id }),
      }),
    },
    {
      span: span({
        ...inRun,
        name: 'all',
        parent: 'run',
        start: since,
        end: since + 800,
        attributes: pipeline({ kind: 'step' }),
      }),
    },
  ];
  for (const [index, step] of steps.entries()) {
    const name = `task ${index}`;
    const depends_on = step.upstreams.filter((up) => up < index).map((up) => `task ${up}`);
    for (const [retry, error] of attemptsOf(step).entries()) {
      const [own, start] = [`${name} ${retry}`, since + index * 100 + retry * 40];
      const load = step.assets > 0 ? { asset: `table ${index}`, watermark: `${start}` } : {};
      const events = [{ name: 'pipeline.batch', attributes: { rows: step.rows } }];
      items.push(
        { log: log({ ...inRun, span: own, time: start, attributes: pipeline({ step: name, status: 'running' }) }) },
        { log: log({ ...inRun, span: own, time: start + 1, body: 'working' }) },
        {
          span: span({
            ...inRun,
            name,
            id: own,
            parent: 'all',
            start,
            end: start + 30,
            error,
            events,
            attributes: pipeline({ kind: 'step', rows_written: step.rows, depends_on, ...load }),
          }),
        },
        {
          span: span({
            ...inRun,
            name,
            id: `${own} records`,
            parent: own,
            start,
            error,
            attributes: pipeline({ kind: 'record', record_id: [step.rows % 3, 7], 'metadata.try': retry }),
          }),
        },
      );
    }
  }
  return items;
}
