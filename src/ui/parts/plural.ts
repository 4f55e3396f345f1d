import { formatCount } from '../../model/format.js';

/** `1 step`, `1,200 steps`. */
export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}
