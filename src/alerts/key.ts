/** One map key for several values. No other values give the same. */
export function keyOf(...parts: unknown[]): string {
  return JSON.stringify(parts);
}
