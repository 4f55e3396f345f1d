import { fancy } from './text.js';

// Past this depth, lines are indented no further: a chain of n would otherwise print n² spaces.
const DEEPEST = 24;

export interface Guides {
  /** Before the row itself. */
  branch: string;
  /** Before further lines about the row. */
  stem: string;
}

/** The lines that join a tree's rows, given each row's depth in tree order. */
export function treeGuides(depths: readonly number[]): Guides[] {
  const hasNextSibling: boolean[] = [];
  const seenBelow: boolean[] = [];
  for (const [index, depth] of [...depths.entries()].reverse()) {
    hasNextSibling[index] = seenBelow[depth] ?? false;
    seenBelow.length = depth;
    seenBelow[depth] = true;
  }

  const bar = fancy('│  ', '|  ');
  const indents = [''];
  return depths.map((depth, index) => {
    const more = hasNextSibling[index];
    const indent = indents[depth] ?? '';
    const inner = depth === 0 ? '' : indent + (more ? bar : '   ');
    indents[depth + 1] = depth < DEEPEST ? inner : indent;
    return {
      branch: depth === 0 ? '' : indent + (more ? fancy('├─ ', '|- ') : fancy('└─ ', '`- ')),
      stem: inner + ((depths[index + 1] ?? 0) > depth ? bar : '   '),
    };
  });
}
