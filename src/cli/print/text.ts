import picocolors from 'picocolors';

const inTerminal: boolean = process.stdout.isTTY === true;
const forced: boolean = !['', '0', 'false'].includes(process.env.FORCE_COLOR ?? '');

// picocolors alone would also colour a pipe wherever CI is set.
export const colors: ReturnType<typeof picocolors.createColors> = picocolors.createColors(
  picocolors.isColorSupported && (inTerminal || forced),
);

/** The terminal's width. A pipe has none, so nothing sent to it is cut short. */
export function screenWidth(): number {
  return (inTerminal && process.stdout.columns) || Number.POSITIVE_INFINITY;
}

/** Lines and symbols for a terminal, ASCII for a pipe. */
export function fancy(terminal: string, pipe: string): string {
  return inTerminal ? terminal : pipe;
}

// Control characters drive the terminal, and bidirectional marks reorder what follows them.
const UNSAFE = /[\p{Cc}\p{Bidi_Control}]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes are what this removes
const COLOUR_CODE = /\x1b\[[\d;]*m/g;

/** A sender's text as one line that cannot drive a terminal. All such text is printed through this. */
export function plain(text: string): string {
  return text
    .replace(COLOUR_CODE, '')
    .replace(/[\t\r\n\u2028\u2029]+/g, ' ')
    .replace(UNSAFE, '\ufffd');
}

export function plainLines(text: string): string[] {
  return text.trimEnd().split(/\r?\n/).map(plain);
}

/** JSON.stringify escapes only the first 32 control characters. */
export function plainJson(value: unknown, indent?: number): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, indent).replace(/[\x7f-\x9f\p{Bidi_Control}]/gu, escaped);
}
