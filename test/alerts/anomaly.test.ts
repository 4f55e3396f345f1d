import { describe, expect, test } from 'vitest';
import { findAnomaly } from '../../src/alerts/anomaly.js';
import { createChance } from '../../src/demo/chance.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const isWeekend = (at) => Math.floor(at / DAY) % 7 >= 5;

/** Each gives the typical factor at a time. `noise` is the standard deviation of the logarithm. */
const HISTORIES = {
  steady: { noise: 0.03 },
  noisy: { noise: 0.3 },
  'growing 2% a day': { shape: (at) => 1.02 ** (at / DAY) },
  'shrinking 1% a day': { shape: (at) => 0.99 ** (at / DAY) },
  'a fifth at weekends': { shape: (at) => (isWeekend(at) ? 0.2 : 1) },
  'eightfold on Sundays': { shape: (at) => (Math.floor(at / DAY) % 7 === 6 ? 8 : 1) },
  'noisy, growing and weekly': { noise: 0.25, shape: (at) => 1.01 ** (at / DAY) * (isWeekend(at) ? 0.3 : 1) },
  'every 3 hours, quiet at night and at weekends': {
    every: 3 * HOUR,
    shape: (at) => (at % DAY < 6 * HOUR ? 0.25 : 1) * (isWeekend(at) ? 0.4 : 1),
  },
};

function simulate(seed, scale, { noise = 0.15, shape = () => 1, every = DAY }, length) {
  const chance = createChance(seed);
  const random = () => Number.parseInt(chance.hex(8), 16) / 2 ** 32;
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const first = Math.floor(random() * 7) * DAY;
  return Array.from({ length }, (_, index) => {
    const at = first + index * every + random() * 600_000;
    const typical = scale * shape(at);
    return { at, typical, value: typical * Math.exp(noise * normal()) };
  });
}

describe.each(Object.entries(HISTORIES))('a history that is %s', (name, history) => {
  const runsAWeek = (7 * DAY) / (history.every ?? DAY);
  const length = history.every ? 4 * runsAWeek : 100;
  const series = Array.from({ length: history.every ? 3 : 12 }, (_, seed) => ({
    duration: simulate(`${name} duration ${seed}`, 120, history, length),
    rows: simulate(`${name} rows ${seed}`, 50_000, history, length),
  }));
  const raises = (measure, points, index, value = points[index].value) =>
    findAnomaly(measure, points.slice(0, index), { at: points[index].at, value }) !== undefined;
  const runsFrom = (first, step = 1) =>
    series.flatMap((one) =>
      one.rows.flatMap((_, index) => (index >= first && index % step === 0 ? { ...one, index } : [])),
    );

  test('raises an anomaly for under 1% of healthy runs', () => {
    const runs = runsFrom(10);
    const raised = runs.filter(
      (run) => raises('duration', run.duration, run.index) || raises('rows', run.rows, run.index),
    );
    expect(raised.length / runs.length).toBeLessThan(0.01);
  });

  test('raises one for every tenfold slowdown', () => {
    // A weekly pattern cannot be told from noise until it has been seen to repeat.
    const runs = runsFrom(/weekend|Sunday|weekly/.test(name) ? 3 * runsAWeek : 10, 2);
    const missed = runs.filter(
      ({ duration, index }) => !raises('duration', duration, index, 10 * duration[index].typical),
    );
    expect(missed.map((run) => run.index)).toEqual([]);
  });

  test('raises one for every drop to zero rows', () => {
    expect(runsFrom(10, 3).filter(({ rows, index }) => !raises('rows', rows, index, 0))).toEqual([]);
  });
});

const daily = (values) => values.map((value, day) => ({ at: day * DAY, value }));
const judge = (measure, values) => findAnomaly(measure, daily(values).slice(0, -1), daily(values).at(-1));
const times = (count, ...values) => Array(count).fill(values).flat();

test('is silent until there are ten runs to go by', () => {
  expect(judge('rows', [...times(9, 500), 0])).toBeUndefined();
  expect(judge('rows', [...times(10, 500), 0])).toBeCloseTo(500);
});

test('an earlier outlier hides no later one', () => {
  expect(judge('duration', [...times(8, 60), 700, ...times(3, 60), 600])).toBeCloseTo(60);
  expect(judge('rows', [...times(8, 500), 0, ...times(3, 500), 0])).toBeCloseTo(500);
});

test('no rows is usual at weekends for some, and still not on a weekday', () => {
  const weeks = times(4, 900, 1000, 1100, 950, 1000, 0, 0);
  expect(judge('rows', weeks)).toBeUndefined();
  expect(judge('rows', [...weeks, 900, 0])).toBeCloseTo(1000);
});

test('a new level soon becomes the usual one', () => {
  expect(judge('rows', [...times(30, 100), 1000])).toBeCloseTo(100);
  expect(judge('rows', [...times(30, 100), ...times(4, 1000)])).toBeUndefined();
});

test('small numbers may move by a large factor', () => {
  expect(judge('duration', [...times(20, 0.02), 0.1])).toBeUndefined();
  expect(judge('rows', [...times(20, 2), 9])).toBeUndefined();
  expect(judge('rows', times(20, 0))).toBeUndefined();
});
