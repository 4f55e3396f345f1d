import { afterAll, beforeAll, expect, test } from 'vitest';
import { getAll, runSpans } from '../support/reporting.js';
import { startServer } from '../support/server.js';

// A label that 2,000 runs have is looked for in another way than a rarer one, and both must find the same runs.
const RUNS = Array.from({ length: 2400 }, (_, index) => ({
  name: ['orders', 'ledger', 'orders_eu'][index % 3],
  id: `r${index}`,
  at: -index,
  environment: index % 2 ? 'staging' : 'production',
  owners: [index % 10 ? 'many' : 'few'],
  tags: [index % 8 ? 'usual' : 'odd'],
  error: index % 7 ? undefined : 'no',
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
  [{ owner: 'few', status: ['failed', 'success'] }, isOfFew],
  [{ owner: 'few', stage: 'no_such_step' }, () => false],
  [{ owner: 'many', tag: 'odd' }, (run) => isOfMany(run) && run.tags[0] === 'odd'],
  [{ owner: 'few', tag: 'usual' }, (run) => isOfFew(run) && run.tags[0] === 'usual'],
  [{ owner: 'few', status: 'failed' }, (run) => isOfFew(run) && run.error],
  [{ owner: 'few', environment: 'production' }, (run) => isOfFew(run) && run.environment === 'production'],
  [{ owner: 'few', pipeline: 'orders' }, (run) => isOfFew(run) && run.name === 'orders'],
  [{ owner: 'few', search: '_eu' }, (run) => isOfFew(run) && run.name === 'orders_eu'],
  [{ owner: 'few', search: 'r12' }, (run) => isOfFew(run) && run.id.startsWith('r12')],
])('the pages of %j hold each matching run once, newest first', async (filter, matches) => {
  const runs = await getAll(server, '/runs', 'runs', { ...filter, limit: 200 });
  expect(runs.map((run) => run.source_run_id)).toEqual(RUNS.filter(matches).map((run) => run.id));
});
