import type { Deployment } from './deployment.js';

/** Runs every case once. Each run has its case's name in the tag `case`. */
export async function playCases(dagster: Deployment, locations: string[]) {
  const { ended, until, graphql } = dagster;
  const launch = (location: string, name: string, target: string | string[], tags = {}, job?: string) =>
    dagster.launch(location, target, { case: name, ...tags }, job);
  const finance = (name: string, target: string | string[], tags = {}) => launch('finance', name, target, tags);

  async function shop() {
    await ended(launch('shop', 'dbt warns', ['orders', 'order_events'], {}, 'build_warehouse'));
    await ended(launch('shop', 'dbt model fails', 'build_warehouse'));
  }
  async function twoLocations() {
    const failed = await ended(launch('shop', 'op job', 'daily_orders', { 'dagster/schedule_name': 'nightly' }));
    await ended(finance('same name elsewhere', 'daily_orders'));
    await ended(dagster.reexecute(failed));
    await ended(launch('shop', 'native check', 'import_payments', { 'dagster/partition': 'us' }));
  }
  async function cancellations() {
    const queued = await finance('cancelled in the queue', ['forecast'], { held: 'yes' });
    const running = await finance('cancelled mid-step', ['slow_export']);
    await until('the step to start', async () => {
      const logs =
        'logsForRun(runId: $id) { ... on EventConnection { events { ... on LogMessageEvent { message } } } }';
      return JSON.stringify(await graphql(`query ($id: ID!) { ${logs} }`, { id: running })).includes('exporting');
    });
    for (const id of [running, queued]) await dagster.terminate(id);
    await Promise.all([ended(running), ended(queued)]);
  }
  async function assets() {
    await ended(finance('asset fails', ['ledger', 'rates', 'forecast', 'unstorable']));
    await ended(finance('graph', ['accounts']));
    await ended(finance('graph fails', ['accounts'], { dirty: 'yes' }));
    await ended(finance('partition fails', ['invoices'], { 'dagster/partition': '2025-12-02' }));
    await ended(finance('next partition', ['invoices'], { 'dagster/partition': '2025-12-03' }));
    const range = (first: string, last: string) => ({
      'dagster/asset_partition_range_start': `2025-12-${first}`,
      'dagster/asset_partition_range_end': `2025-12-${last}`,
      'dagster/backfill': `backfill${first}`,
    });
    await ended(finance('three partitions', ['invoices'], range('04', '06')));
    await ended(finance('two partitions fail', ['invoices'], range('01', '02')));
  }
  async function mishaps() {
    await ended(finance('run retry', 'retried'));
    await cancellations();
    await ended(finance('worker killed', ['takes_the_worker_down']));
    await ended(finance('step killed', 'killed'));
    await ended(finance('out of retries', 'out_of_retries'));
    await until('the automatic retry', async () => {
      const query = '{ runsOrError(filter: { pipelineName: "retried" }) { ... on Runs { results { status } } } }';
      const { results } = (await graphql(query)).runsOrError;
      if (results.length === 1) await dagster.python('reread_failures');
      return results.some(({ status }) => status === 'SUCCESS');
    });
  }
  await Promise.all([assets(), mishaps(), locations.includes('shop') && shop().then(twoLocations)]);
}
