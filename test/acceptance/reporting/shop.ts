import { RECENTLY, runSpans } from '../../support/reporting.js';
import { log } from '../../support/telemetry.js';

const load = { load_strategy: 'incremental', load_mode: 'INCREMENTAL', incremental_column: 'updated_at' };
const batch = (index) => ({
  name: 'pipeline.batch',
  time: RECENTLY + 100 + index / 2,
  attributes: { event_type: 'upsert', rows: 10, dt_ms: 100 * (index + 1), queue_depth: index },
});

function shop({ rows, watermark, broken = false, ...run }) {
  const nodes = [
    { name: 'read_orders', end: 2, 'stats.rejected': 0, 'stats.files': 3 },
    { name: 'read_users', end: 4 },
    {
      name: 'load',
      start: 4,
      end: broken ? 9 : 6,
      depends_on: ['read_orders', 'read_users'],
      events: [0, 1, 2].map(batch),
      extra: { table: 'o' },
    },
    {
      kind: 'asset',
      name: 'db/orders',
      parent: 'load',
      start: 4,
      end: 6,
      rows_written: rows,
      rows_read: 120,
      watermark,
      inputs: ['orders.csv'],
      ...load,
    },
    { kind: 'check', name: 'unique', parent: 'db/orders', start: 6, error: broken ? '2 duplicates' : undefined },
    { name: 'publish', start: 9, depends_on: ['load'], error: broken ? 'disk full' : undefined },
    {
      kind: 'asset',
      name: 'db/users',
      parent: 'publish',
      start: 9,
      rows_written: broken ? undefined : 7,
      error: broken ? 'disk full' : undefined,
    },
  ];
  return runSpans({ name: 'shop', nodes, error: broken ? 'disk full' : undefined, ...run });
}

const mark = (stage, start, record_id, more = {}) => ({
  kind: 'record',
  name: stage,
  label: `${stage} ${start}`,
  start,
  record_id,
  ...more,
});

/** Three runs of `shop`, the last of them broken; one in staging; a pipeline downstream; and tracked records. */
export const SPANS = [
  ...shop({ id: 'day-1', at: 0, rows: 50, watermark: '09' }),
  ...shop({ id: 'day-2', at: 100, rows: 100, watermark: '10' }),
  ...shop({ id: 'day-3', at: 900, rows: 150, broken: true }),
  ...shop({ id: 'day-1', at: 50, rows: 1, watermark: 'staged', environment: 'staging' }),
  ...runSpans({
    name: 'finance',
    id: 'day-1',
    at: 200,
    nodes: [{ name: 'sum' }, { kind: 'asset', name: 'revenue', parent: 'sum', inputs: ['db/orders', 'rates'] }],
  }),
  ...runSpans({
    name: 'places',
    id: 'first',
    at: 300,
    nodes: [
      mark('import', 0, ['a', 'b', 'c', 'd', 'e']),
      mark('enrich', 2, ['a', 'b'], { 'metadata.urls': 5 }),
      mark('enrich', 4, 'c', { error: 'timeout' }),
    ],
  }),
  ...runSpans({ name: 'places', id: 'second', at: 400, nodes: [mark('enrich', 0, 'd', { status: 'processing' })] }),
];

export const LOGS = [9, 13, 17].map((severity) =>
  log({ trace: 'undefined shop day-3', span: 'publish', time: RECENTLY + 909, severity, body: `severity ${severity}` }),
);
