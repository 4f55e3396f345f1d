import { afterAll, beforeAll, expect, test } from 'vitest';
import { getAll, getJson, RECENTLY, runSpans } from '../support/reporting.js';
import { startServer } from '../support/server.js';
import { EPOCH, log, pipeline, uuid } from '../support/telemetry.js';

const MINUTE = 60;
const at = (minutes) => new Date(EPOCH / 1000 + (RECENTLY + minutes * MINUTE) * 1000).toISOString();
const times = (length, make) => Array.from({ length }, (_, index) => make(index)).flat();
const ran = (name, id, from, to, error?) =>
  runSpans({ name, id: uuid(`${name} ${id}`), at: from * MINUTE, seconds: (to - from) * MINUTE, error });
const said = (name, id, minutes, status) =>
  log({
    time: RECENTLY + minutes * MINUTE,
    attributes: pipeline({ kind: 'run', name, run_id: uuid(`${name} ${id}`), status }),
  });

// The period is the hour from minute -60 to minute 0.
const PERIOD = { hours: 1, until: at(0) };
const SPANS = [
  ...ran('a_idle', 0, -200, -61),
  ...ran('a_later', 0, 1, 2),
  ...ran('waited', 0, 1, 2),
  ...ran('a_backwards', 0, -100, -130),
  ...runSpans({
    name: 'cancelled',
    id: uuid('cancelled'),
    at: -90 * MINUTE,
    seconds: 60 * MINUTE,
    status: 'cancelled',
  }),
  ...ran('long_failure', 'long', -180, -20, 'no'),
  ...ran('long_failure', 'short', -170, -169, 'no'),
  ...times(60, (index) => ran('long_failure', index, -168 + index, -167.5 + index)),
  ...ran('long_success', 'long', -180, -20),
  ...ran('long_success', 'short', -170, -169),
  ...times(80, (index) => ran('wide', index, -120, -30, index === 7 ? 'no' : undefined)),
  ...times(60, (index) => ran('overlapping', index, -50 + index / 8, -10)),
];

let server;
let rows;
beforeAll(async () => {
  server = await startServer();
  await server.send(SPANS, [
    ...times(70, (index) => said('backlog', index, -120, 'queued')),
    said('going', 0, -120, 'running'),
    said('waited', 0, -30, 'queued'),
  ]);
  rows = await getAll(server, '/timeline', 'pipelines', { ...PERIOD, limit: 1 });
});
afterAll(() => server.stop());

const barsOf = (name) => rows.find((row) => row.pipeline === name).bars;

test.each([
  ['a_idle', {}],
  ['a_later', {}],
  ['a_backwards', {}],
  ['cancelled', { CANCELLED: 1 }],
  ['going', { RUNNING: 1 }],
  ['waited', { SUCCESS: 1 }],
  ['long_failure', { FAILED: 1 }],
  ['long_success', { SUCCESS: 1 }],
  ['wide', { FAILED: 1, SUCCESS: 79 }],
  ['backlog', { PENDING: 70 }],
  ['overlapping', { SUCCESS: 60 }],
])('the row of %s has each run that was under way in the period, whenever it began', (name, expected) => {
  const counts = {};
  for (const { status, runs } of barsOf(name)) counts[status] = (counts[status] ?? 0) + runs;
  expect(counts).toEqual(expected);
});

test('a run that began before the period ranks its pipeline, whatever has run since', () => {
  const [troubled, atWork, idle] = [
    ['cancelled', 'long_failure', 'wide'],
    ['backlog', 'going', 'long_success', 'overlapping', 'waited'],
    ['a_backwards', 'a_idle', 'a_later'],
  ];
  expect(rows.map((row) => row.pipeline)).toEqual([...troubled, ...atWork, ...idle]);
});

test("a bar's first and last start select its runs and no others", async () => {
  const bars = barsOf('overlapping');
  expect(bars.length).toBeLessThan(20);
  for (const { runs, started_at, last_started_at } of bars) {
    const until = new Date(Date.parse(last_started_at) + 1).toISOString();
    const listed = await getJson(server, '/runs', { pipeline: 'overlapping', since: started_at, until });
    expect(listed.runs).toHaveLength(runs);
  }
});
