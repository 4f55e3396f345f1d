import { useSyncExternalStore } from 'react';

function everySecond(notify: () => void): () => void {
  const timer = setInterval(notify, 1000);
  return () => clearInterval(timer);
}

/** The time in milliseconds. The caller is rendered again whenever it has advanced by `stepMs`. */
export function useNow(stepMs: number): number {
  useSyncExternalStore(everySecond, () => Math.floor(Date.now() / stepMs));
  return Date.now();
}
