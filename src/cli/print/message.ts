import { wrapWords } from './table.js';
import { colors, plainLines } from './text.js';

const LINES_SHOWN = 3;

/** Where a value starts, after the longest of a run's labels. */
export const FACT_INDENT = 10;

/** An error message that fits the terminal. Unless `all`, a long one keeps its ends: a traceback says most in its last lines. */
export function errorLines(
  message: string,
  indent: number,
  all: boolean,
  paint: (text: string) => string = colors.red,
): string[] {
  const lines = plainLines(message);
  const excess = all ? 0 : lines.length - LINES_SHOWN;
  if (excess > 1) lines.splice(1, excess, `(${excess} more lines; see \`runspan show --all\`)`);
  return lines.flatMap((line) => wrapWords(line, indent)).map((line) => paint(line));
}
