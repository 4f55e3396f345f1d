import type { Micros } from '../telemetry.js';

export function isoTime(time: Micros): string {
  return new Date(time / 1000).toISOString();
}
