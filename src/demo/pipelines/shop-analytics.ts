import { type DagsterStep, type DbtModel, dagsterRun } from '../dagster-run.js';
import type { Failure } from '../failure.js';
import { HOUR, type Item, MINUTE, type Schedule, type Slot, trafficAt } from '../schedule.js';

const REGIONS = ['apac', 'emea', 'latam', 'na'];
const DUPLICATES = 'Got 37 results, configured to fail if != 0: order_id is repeated in marts/fct_orders';

const RATE_LIMITED: Failure = {
  type: 'requests.exceptions.HTTPError',
  message: '429 Client Error: Too Many Requests for url: https://payments.example.com/v1/charges',
  frames: [['/app/shop/assets/payments.py', 41, 'fetch_payments', 'response.raise_for_status()']],
};

const DBT_FAILED: Failure = {
  type: 'dagster_dbt.errors.DagsterDbtCliRuntimeError',
  message: 'The dbt CLI process failed with exit code 1. Failure in test unique_order_id (models/marts/schema.yml)',
  frames: [
    ['/app/shop/assets/dbt.py', 27, 'dbt_build', 'yield from dbt.cli(["build"], context=context).stream()'],
    ['/venv/dagster_dbt/core/dbt_cli_invocation.py', 412, 'stream_raw_events', 'self._raise_on_error()'],
  ],
};

function models({ start, chance }: Slot, scale: number, broken: boolean): DbtModel[] {
  const orders = chance.count(48_000 * scale * trafficAt(start));
  const model = (name: string, seconds: number, rows: number, inputs: string[], ...tests: string[]): DbtModel => ({
    name,
    rows: Math.round(rows),
    inputs,
    seconds: chance.around(seconds),
    tests: tests.map((test) => ({
      name: test,
      failure: broken && test === 'unique_order_id' ? DUPLICATES : undefined,
    })),
  });
  const facts = ['staging/orders', 'staging/payments'];
  const built = [
    model('staging/orders', 14, orders, ['raw/orders', 'raw/orders_live'], 'not_null_order_id'),
    model('staging/payments', 9, orders * 0.97, ['raw/payments', 'raw/fx_rates'], 'accepted_values_currency'),
    model('marts/dim_customers', 11, orders * 0.3, ['raw/customers'], 'unique_customer_id'),
    model('marts/fct_orders', 32, orders + (broken ? 37 : 0), facts, 'not_null_amount', 'unique_order_id'),
    model('marts/daily_revenue', 12, 730, ['marts/fct_orders', 'marts/dim_customers'], 'positive_revenue'),
  ];
  // dbt skips what lies downstream of a failed test.
  return broken ? built.slice(0, -1) : built;
}

function steps(slot: Slot, scale: number, broken: boolean): DagsterStep[] {
  const { chance } = slot;
  const wrote = (asset: string, rows: number, input: string): DagsterStep['attributes'] => ({
    'pipeline.asset': asset,
    'pipeline.rows_written': chance.count(rows),
    'pipeline.inputs': [input],
  });
  const charges = 46_000 * scale * trafficAt(slot.start);
  const mapped = REGIONS.map((region) => ({ key: `sync_stock[${region}]`, seconds: chance.around(34) }));
  return [
    { key: 'fetch_fx_rates', seconds: chance.around(12), attributes: wrote('raw/fx_rates', 170, 'api/fx') },
    {
      key: 'fetch_payments',
      seconds: chance.around(45),
      retriedAfter: chance.happens(0.25) || broken ? RATE_LIMITED : undefined,
      attributes: wrote('raw/payments', charges, 'api/payments'),
    },
    { key: 'list_regions', seconds: chance.around(4) },
    ...mapped.map((step) => ({ ...step, after: ['list_regions'] })),
    { key: 'merge_stock', seconds: chance.around(16), after: mapped.map((step) => step.key) },
    {
      key: 'dbt_build',
      seconds: chance.around(10),
      after: ['fetch_fx_rates', 'fetch_payments', 'merge_stock'],
      models: models(slot, scale, broken),
      failure: broken ? DBT_FAILED : undefined,
    },
    { key: 'export_to_finance', seconds: chance.around(20), after: ['dbt_build'] },
  ];
}

/** A Dagster job. In production its latest run has always just failed, so there is something to look into. */
export function shopAnalytics(environment: 'production' | 'staging'): Schedule {
  const live = environment === 'production';
  const job = { name: 'shop_analytics', environment };
  const scale = live ? 1 : 0.05;
  const run = (slot: Slot): Item[] => {
    const launcher = { kind: 'schedule', name: 'shop_schedule' } as const;
    const scheduled = dagsterRun({ ...job, launcher, steps: steps(slot, scale, false) }, slot.start, slot.chance);
    if (!live || !slot.isLatest) return scheduled;
    const sensor = { kind: 'sensor', name: 'late_orders_sensor' } as const;
    const broken = { ...job, launcher: sensor, steps: steps(slot, scale, true) };
    return [...scheduled, ...dagsterRun(broken, slot.start + 7 * MINUTE, slot.chance)];
  };
  const every = (live ? 3 : 8) * HOUR;
  return { name: `${environment}/${job.name}`, every, offset: 20 * MINUTE, holdBack: 13 * MINUTE, run };
}
