import { type Dashboard, defaultDashboard, type Panel, type VariableModel, VariableRefresh } from '@grafana/schema';
import { POSTGRES, sql } from './queries.js';

export interface Layout {
  /** The file's name, and the uid after `runspan-`. */
  name: string;
  title: string;
  description: string;
  from: string;
  variables: VariableModel[];
  /** The panels of a row share its width. */
  rows: { height: number; panels: Panel[] }[];
}

const GRID_WIDTH = 24;

export function choice(name: string, label: string, query: string): VariableModel {
  const { rawSql } = sql(query);
  return { type: 'query', name, label, datasource: POSTGRES, query: rawSql, refresh: VariableRefresh.onDashboardLoad };
}

/** "All" has no value of its own, which Grafana would put into SQL unescaped: it stands for every option. */
export function choices(name: string, label: string, query: string): VariableModel {
  return { ...choice(name, label, query), multi: true, includeAll: true, current: { text: 'All', value: '$__all' } };
}

export function textbox(name: string, label: string, description: string): VariableModel {
  return { type: 'textbox', name, label, description, query: '', current: { text: '', value: '' } };
}

export function toDashboard({ name, title, description, from, variables, rows }: Layout): Dashboard {
  const panels: Panel[] = [];
  let y = 0;
  for (const { height, panels: row } of rows) {
    const w = GRID_WIDTH / row.length;
    for (const [place, panel] of row.entries()) {
      panels.push({ id: panels.length + 1, gridPos: { x: place * w, y, w, h: height }, ...panel });
    }
    y += height;
  }
  return {
    schemaVersion: defaultDashboard.schemaVersion,
    uid: `runspan-${name}`,
    title: `runspan: ${title}`,
    description,
    tags: ['runspan'],
    editable: false,
    refresh: '30s',
    time: { from, to: 'now' },
    links: [
      {
        type: 'dashboards',
        title: 'runspan',
        tags: ['runspan'],
        asDropdown: false,
        icon: '',
        includeVars: false,
        keepTime: false,
        targetBlank: false,
        tooltip: '',
      },
    ],
    templating: { list: variables },
    panels,
  };
}
