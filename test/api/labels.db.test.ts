import { afterAll, beforeAll, expect, test } from 'vitest';
import { getAll, getJson, runSpans } from '../support/reporting.js';
import { startServer } from '../support/server.js';

// A full page is found among the recent runs. The last is found in one way if 2,000 runs have the label, and else in another.
const RUNS = Array.from({ length: 2400 }, (_, index) => ({
  name: ['orders', 'ledger', 'orders_eu'][index % 3],
  id: `r${index}`,
  at: -index,
  environment: index % 2 ? 'staging' : 'production',
  owners: [index % 10 ? 'many' : 'few'],
  tags: [index % 8 ? 'usual' : 'odd'],
  error: index % 7 ? undefined : 'no',
  nodes: index % 4 ? [] : [{ name: 'load' }],
}));

let server;
beforeAll(async () => {
  const pipelines = { ledger: { owners: 'few', tags: ['audited', 'all'] }, '*': { tags: 'all' } };
  server = await startServer({ config: { pipelines } });
  await server.send(RUNS.flatMap(runSpans));
});
afterAll(() => server.stop());

const isLedger = (run) => run.name === 'ledger';
const isOfFew = (run) => run.owners[0] === 'few' || isLedger(run);
const isOfMany = (run) => run.owners[0] === 'many';

test.each([
  [{ owner: 'few' }, isOfFew],
  [{ owner: 'many' }, isOfMany],
  [{ tag: 'audited' }, isLedger],
  [{ tag: 'all' }, () => true],
  [{ owner: 'many', tag: 'all' }, isOfMany],
  [{ owner: 'nobody' }, () => false],
  [{ owner: 'many', tag: 'audited' }, (run) => isOfMany(run) && isLedger(run)],
  [{ owner: 'few', tag: 'nothing' }, () => false],
  [{ owner: 'few', stage: 'no_such_step' }, () => false],
  [{ owner: 'many', tag: 'odd' }, (run) => isOfMany(run) && run.tags[0] === 'odd'],
  [{ owner: 'few', tag: 'usual' }, (run) => isOfFew(run) && run.tags[0] === 'usual'],
  ...Object.entries({ few: isOfFew, many: isOfMany }).flatMap(([owner, isOwned]) => [
    [{ owner, status: ['failed', 'success'] }, isOwned],
    [{ owner, status: 'failed' }, (run) => isOwned(run) && run.error],
    [{ owner, stage: 'load' }, (run) => isOwned(run) && run.nodes.length > 0],
    [{ owner, environment: 'production' }, (run) => isOwned(run) && run.environment === 'production'],
    [{ owner, pipeline: 'orders' }, (run) => isOwned(run) && run.name === 'orders'],
    [{ owner, search: '_eu' }, (run) => isOwned(run) && run.name === 'orders_eu'],
    [{ owner, search: 'r12' }, (run) => isOwned(run) && run.id.startsWith('r12')],
  ]),
])('the pages of %j hold each matching run once, newest first', async (filter, matches) => {
  const runs = await getAll(server, '/runs', 'runs', { ...filter, limit: 200 });
  expect(runs.map((run) => run.source_run_id)).toEqual(RUNS.filter(matches).map((run) => run.id));
});

test('a label is found behind 5,000 newer runs that lack it', async () => {
  await server.send(Array.from({ length: 5000 }, (_, id) => runSpans({ name: 'busy', id: `b${id}`, at: 1 })).flat());
  for (const [owner, isOwned] of Object.entries({ few: isOfFew, many: isOfMany })) {
    const { runs } = await getJson(server, '/runs', { owner, limit: 5 });
    expect(runs.map((run) => run.source_run_id)).toEqual(
      RUNS.filter(isOwned)
        .slice(0, 5)
        .map((run) => run.id),
    );
  }
});
