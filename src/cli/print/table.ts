import stringWidth from 'string-width';
import { colors, screenWidth } from './text.js';

export interface Column<Row> {
  title: string;
  /** Must be safe to print: see `plain`. A column with no value in any row is left out. */
  cell(row: Row): string | null | undefined;
  right?: boolean;
  /** Cut short to fit the terminal. Its cells must hold no colour; `paint` adds it afterwards. */
  shrinks?: boolean;
  /** Left out where the terminal is too narrow for it, the highest number first. */
  spare?: number;
  paint?(text: string): string;
}

const GAP = '  ';
const NARROWEST = 16;

export function widthOf(text: string): number {
  return /^[ -~─-╿]*$/.test(text) ? text.length : stringWidth(text);
}

export function cutTo(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = '';
  for (const character of text) {
    if (widthOf(kept + character) >= width) break;
    kept += character;
  }
  return `${kept}…`;
}

interface Filled<Row> {
  column: Column<Row>;
  cells: string[];
  width: number;
}

function fitToScreen<Row>(wanted: readonly Filled<Row>[]): Filled<Row>[] {
  const narrowest = ({ column, width }: Filled<Row>): number => (column.shrinks ? Math.min(width, NARROWEST) : width);
  const kept = new Set(wanted);
  let room = wanted.reduce((left, entry) => left - narrowest(entry) - GAP.length, screenWidth() + GAP.length);
  for (const entry of wanted.toSorted((a, b) => (b.column.spare ?? 0) - (a.column.spare ?? 0))) {
    if (room >= 0 || !entry.column.spare) break;
    kept.delete(entry);
    room += narrowest(entry) + GAP.length;
  }
  return [...kept].map((entry) => {
    const more = Math.max(0, Math.min(room, entry.width - narrowest(entry)));
    room -= more;
    return { ...entry, width: narrowest(entry) + more };
  });
}

/** A header line, then one line for each row, in aligned columns with no borders. */
export function table<Row>(columns: readonly Column<NoInfer<Row>>[], rows: readonly Row[]): string[] {
  if (rows.length === 0) return [];
  const filled = fitToScreen(
    columns.flatMap((column) => {
      const cells = rows.map((row) => column.cell(row) ?? '');
      const width = cells.reduce((most, cell) => Math.max(most, widthOf(cell)), widthOf(column.title));
      return cells.some(Boolean) ? { column, cells, width } : [];
    }),
  );

  function line(textOf: (entry: Filled<Row>) => string): string {
    const parts = filled.map((entry, index) => {
      const text = textOf(entry);
      const last = index === filled.length - 1 && !entry.column.right;
      const padding = last ? '' : ' '.repeat(Math.max(0, entry.width - widthOf(text)));
      return entry.column.right ? padding + text : text + padding;
    });
    return parts.join(GAP).trimEnd();
  }

  const body = rows.map((_, index) =>
    line(({ column, cells, width }) => {
      const cell = cells[index];
      // A dash keeps the columns countable for `awk`; free text comes last and needs none.
      if (!cell) return column.shrinks ? '' : colors.dim('-');
      const text = column.shrinks ? cutTo(cell, width) : cell;
      return column.paint?.(text) ?? text;
    }),
  );
  return [colors.dim(line(({ column }) => column.title)), ...body];
}

/** Joins parts into lines of at most `width`, never splitting a part. */
export function wrap(parts: readonly string[], width: number, gap: string = GAP): string[] {
  const lines: string[][] = [];
  let room = -1;
  for (const part of parts) {
    if (widthOf(part) > room) {
      lines.push([]);
      room = width;
    }
    lines.at(-1)?.push(part);
    room -= widthOf(part) + gap.length;
  }
  return lines.map((line) => line.join(gap));
}

/** Breaks a line at its spaces to fit the terminal, `indent` columns in. */
export function wrapWords(line: string, indent: number): string[] {
  return wrap(line.split(' '), Math.max(screenWidth() - indent, 2 * NARROWEST), ' ');
}

type FactValue = string | readonly string[] | null | undefined | false;

/** Labelled values, each a line or several. Those with no value are left out. */
export function facts(entries: readonly (readonly [label: string, value: FactValue])[]): string[] {
  const known = entries.filter(([, value]) => value);
  const width = known.reduce((most, [label]) => Math.max(most, label.length), 0);
  return known.flatMap(([label, value]) =>
    [value].flat().map((line, index) => `${colors.dim((index === 0 ? label : '').padEnd(width))}${GAP}${line}`),
  );
}

/** A titled block after a blank line, or nothing if it is empty. */
export function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? ['', colors.bold(title), ...lines] : [];
}
