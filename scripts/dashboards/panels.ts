import type { FieldConfig, FieldConfigSource, Panel } from '@grafana/schema';
import { fixedColor } from './fields.js';
import type { Query } from './queries.js';

interface Looks {
  description?: string;
  /** For every field. */
  all?: FieldConfig;
  /** By column or series. */
  fields?: Record<string, FieldConfig>;
}

function overrideOf([name, { custom = {}, ...standard }]: [
  string,
  FieldConfig,
]): FieldConfigSource['overrides'][number] {
  const settings = [
    ...Object.entries(standard),
    ...Object.entries(custom).map(([id, value]) => [`custom.${id}`, value]),
  ];
  return {
    matcher: { id: 'byName', options: name },
    properties: settings.map(([id, value]) => ({ id: String(id), value })),
  };
}

export function panel(type: string, title: string, targets: Query[], { description, all, fields }: Looks): Panel {
  return {
    type,
    title,
    description,
    datasource: targets[0]?.datasource,
    targets,
    fieldConfig: { defaults: all ?? {}, overrides: Object.entries(fields ?? {}).map(overrideOf) },
  };
}

/** One number. */
export function stat(title: string, query: Query, looks: Looks = {}): Panel {
  return {
    ...panel('stat', title, [query], { ...looks, all: { ...fixedColor('text'), ...looks.all } }),
    options: { reduceOptions: { calcs: ['lastNotNull'] }, graphMode: 'none', colorMode: 'value' },
  };
}

export function table(title: string, query: Query, looks: Looks = {}): Panel {
  const built = panel('table', title, [query], looks);
  // Every row of an instant Prometheus query has the same time.
  const transformations = [{ id: 'organize', options: { excludeByName: { Time: true } } }];
  return query.instant ? { ...built, transformations } : built;
}

/** A table that opens with the largest `Value` of a Prometheus query first. */
export function ranking(title: string, query: Query, value: FieldConfig, description: string): Panel {
  const options = { sortBy: [{ displayName: value.displayName, desc: true }] };
  return { ...table(title, query, { description, fields: { Value: value } }), options };
}

const STYLES = {
  lines: { drawStyle: 'line', showPoints: 'never', fillOpacity: 10 },
  // A job that runs once a day has a point a day, with gaps where other series have theirs.
  points: { drawStyle: 'line', showPoints: 'always', spanNulls: true, pointSize: 4 },
  bars: { drawStyle: 'bars', fillOpacity: 80, stacking: { mode: 'normal', group: 'A' } },
};

export function chart(title: string, style: keyof typeof STYLES, targets: Query[], looks: Looks = {}): Panel {
  const all = { min: 0, ...looks.all, custom: STYLES[style] };
  return { ...panel('timeseries', title, targets, { ...looks, all }), maxDataPoints: style === 'bars' ? 72 : 500 };
}
