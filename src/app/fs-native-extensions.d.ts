// The last release that runs on Node 20 ships no types.
declare module 'fs-native-extensions' {
  /** Takes an exclusive lock, unless another descriptor holds one. */
  export function tryLock(descriptor: number): boolean;
}
