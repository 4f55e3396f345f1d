import { dagsterStep, pipeline, span, uuid } from '../support/telemetry.js';

const STEPS = 10_000;
const failureAt = (index) => (index === 7777 ? 'ValueError: shard 7777 is corrupt' : undefined);

/** Each run's id is `uuid(run)`. Of its 10,000 like steps, one fails. */
export function mappedRun(run) {
  const shards = Array.from({ length: STEPS }, (_, index) => {
    const start = 2 + index / 20;
    return dagsterStep({
      run,
      job: run,
      name: `load[${index}]`,
      parent: 'split',
      start,
      end: start + 3,
      error: failureAt(index),
    });
  });
  const links = shards.slice(1, 128).map(({ name }) => name);
  return [
    dagsterStep({ run, job: run, name: 'split' }),
    ...shards,
    dagsterStep({ run, job: run, name: 'collect', parent: 'load[0]', links, start: 506, end: 540 }),
    span({ name: run, trace: run, end: 541, error: '', attributes: pipeline({ kind: 'run', run_id: uuid(run) }) }),
  ];
}

/** A hundred layers of a hundred steps, each waiting for two in the layer before. */
export function layeredRun(run) {
  const steps = Array.from({ length: STEPS }, (_, index) => {
    const start = Math.floor(index / 100) * 5;
    const depends_on =
      index < 100 ? undefined : [`model_${index - 100}`, `model_${index - 100 + (index % 2 ? -1 : 1)}`];
    const attributes = pipeline({ kind: 'step', depends_on, rows_written: index });
    return span({
      name: `model_${index}`,
      trace: run,
      parent: run,
      start,
      end: start + 1 + (index % 4),
      error: failureAt(index),
      attributes,
    });
  });
  return [
    ...steps,
    span({ name: run, trace: run, end: 500, error: '', attributes: pipeline({ kind: 'run', run_id: uuid(run) }) }),
  ];
}
