import './table.css';
import type { ReactNode } from 'react';
import type { More, Query } from '../data/api.js';
import { Loaded } from './loaded.js';
import { Empty } from './page.js';

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** `fill` takes the spare width and is cut short; `wrap` takes it and wraps; `name` wraps only when it is long. */
  kind?: 'number' | 'fill' | 'wrap' | 'name';
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  keyOf(row: Row, index: number): string;
}

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row> & { rows: Row[] }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it may scroll and hold no link, so the keyboard must reach it
    <div className="table-frame" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" className={kind}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} className={kind}>
                  {kind === 'name' ? <div className="named">{cell(row)}</div> : cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagedTableProps<Row> extends TableProps<Row> {
  pages: Query<Row[]> & More;
  empty: ReactNode;
}

export function PagedTable<Row>({ pages, empty, ...table }: PagedTableProps<Row>): ReactNode {
  return (
    <Loaded query={pages}>
      {(rows) => (
        <>
          {rows.length === 0 ? <Empty>{empty}</Empty> : <Table {...table} rows={rows} />}
          <ShowMore pages={pages} />
        </>
      )}
    </Loaded>
  );
}

export function ShowMore({ pages }: { pages: More }): ReactNode {
  return (
    pages.hasNextPage && (
      <button type="button" className="show-more" onClick={() => pages.isFetchingNextPage || pages.fetchNextPage()}>
        Show more
      </button>
    )
  );
}
