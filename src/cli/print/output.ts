import { colors, plain, plainJson } from './text.js';

function printLines(lines: readonly string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
}

/** Prints `data` as JSON under `--json`, and otherwise the lines that `render` gives. */
export function output<Data>(options: { json?: boolean }, data: Data, render: (data: Data) => string[]): void {
  printLines(options.json ? [plainJson(data, 2)] : render(data));
}

/** A remark for the person at the terminal, kept out of what a pipe receives. */
export function note(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

/** Prints part of a long output at the reader's pace. False once the reader has gone. */
export function printPart(text: string): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
}

/** A legend or tip below a table. Only a terminal gets it. */
export function hint(text: string): void {
  if (process.stdout.isTTY) printLines([colors.dim(text)]);
}
