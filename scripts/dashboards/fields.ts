import { FieldColorModeId, type FieldConfig, MappingType, ThresholdsMode } from '@grafana/schema';
import type { CheckStatus, Status } from '../../src/model/status.js';

export const STATUS_COLORS: Record<Status | CheckStatus, string> = {
  SUCCESS: '#56A64B',
  PASS: '#56A64B',
  FAILED: '#E02F44',
  FAIL: '#E02F44',
  WARN: '#FF780A',
  LOST: '#A352CC',
  RUNNING: '#3274D9',
  CANCELLED: '#FF780A',
  PENDING: '#8E8E8E',
  SKIPPED: '#8E8E8E',
  UNKNOWN: '#8E8E8E',
};

const COLORED_TEXT = { cellOptions: { type: 'color-text' } };

export const STATUS: FieldConfig = {
  custom: COLORED_TEXT,
  mappings: [
    {
      type: MappingType.ValueToText,
      options: Object.fromEntries(Object.entries(STATUS_COLORS).map(([status, color]) => [status, { color }])),
    },
  ],
};
export const SECONDS: FieldConfig = { unit: 's' };
export const COUNT: FieldConfig = { unit: 'locale' };
export const AGO: FieldConfig = { unit: 'dateTimeFromNow' };
export const PERCENT: FieldConfig = { unit: 'percent', decimals: 1 };
export const LONG_TEXT: FieldConfig = { custom: { inspect: true, minWidth: 300 } };

/** Green below `value`, and red from there. */
export function redFrom(value: number): FieldConfig {
  const steps = [
    { value: null, color: STATUS_COLORS.SUCCESS },
    { value, color: STATUS_COLORS.FAILED },
  ];
  return { color: { mode: FieldColorModeId.Thresholds }, thresholds: { mode: ThresholdsMode.Absolute, steps } };
}

export function fixedColor(color: string): FieldConfig {
  return { color: { mode: FieldColorModeId.Fixed, fixedColor: color } };
}

/** Seconds overdue, in words where there are none. */
export function overdueBy(displayName: string, whenZero: string): FieldConfig {
  const mappings: FieldConfig['mappings'] = [{ type: MappingType.ValueToText, options: { 0: { text: whenZero } } }];
  return { ...SECONDS, ...redFrom(0.001), displayName, mappings, custom: COLORED_TEXT };
}

const CELL = `\${__value.raw:percentencode}`;

export const RUN_LINK: FieldConfig = { links: [{ title: 'Open the run', url: `/d/runspan-run?var-run=${CELL}` }] };

export const ASSET_LINK: FieldConfig = {
  links: [{ title: 'Open the asset', url: `/d/runspan-assets?var-asset=${CELL}` }],
};

function exploreTrace(title: string, type: string, query: object): object {
  const uid = `runspan-${type}`;
  const pane = { datasource: uid, queries: [{ refId: 'A', datasource: { type, uid }, ...query, query: 'TRACE_ID' }] };
  const panes = encodeURIComponent(JSON.stringify({ trace: pane })).replace('TRACE_ID', CELL);
  return { title, url: `/explore?schemaVersion=1&panes=${panes}` };
}

export const TRACE_LINK: FieldConfig = {
  links: [
    exploreTrace('Open in Tempo', 'tempo', { queryType: 'traceql' }),
    exploreTrace('Open in Jaeger', 'jaeger', {}),
  ],
};
