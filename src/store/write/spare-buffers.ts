// V8 counts dropped buffers against the heap, so growing new ones for every transaction doubles its full collections.

const SMALLEST_KEPT = 64 * 1024;
const LARGEST_KEPT = 8 * 1024 * 1024;
const MOST_KEPT = 6;

const spares: Buffer[] = [];

/** Of at least this size, with anything in it. */
export function takeBuffer(bytes: number): Buffer {
  const index = spares.findIndex(({ length }) => length >= bytes);
  return index < 0 ? Buffer.allocUnsafe(bytes) : (spares.splice(index, 1)[0] as Buffer);
}

export function giveBack(buffer: Buffer): void {
  if (buffer.length >= SMALLEST_KEPT && buffer.length <= LARGEST_KEPT && spares.length < MOST_KEPT) spares.push(buffer);
}
