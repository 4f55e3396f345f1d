import { setFlagsFromString } from 'node:v8';

/** Applies to every thread of the process. */
export function tuneGarbageCollector(): void {
  // V8 counts the buffers that requests pass through against the growth it allows a heap, and allows a small heap
  // little. Left to choose, it marked the whole heap for every 4 MB relayed, which took over a third of the CPU time.
  setFlagsFromString('--heap-growing-percent=140');
  // After one burst, V8 takes parts of a gRPC call for long-lived and makes them in the old generation. They then keep
  // the rest of each call alive, 10 KB a request, and a young collection takes 5 ms instead of 1.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // On busy cores, a collection that shares out its work waits for its slowest helper.
  setFlagsFromString('--no-parallel-scavenge');
}
