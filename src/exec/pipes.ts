import { execFileSync, spawn } from 'node:child_process';
import { constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

const LINGER_MS = 200;

export interface Pipe {
  reader: Readable;
  writerFd: number;
}

/**
 * Real pipes for a child's stdout and stderr, where they are needed and can be made. Node's own are sockets, which
 * Linux refuses to open by name, so `echo failed > /dev/stderr` would itself fail.
 */
export function openPipes(): Pipe[] {
  if (process.platform !== 'linux') return [];
  let directory: string | undefined;
  try {
    directory = mkdtempSync(join(tmpdir(), 'runspan-exec-'));
    const paths = [join(directory, 'out'), join(directory, 'err')];
    execFileSync('mkfifo', paths, { stdio: 'ignore' });
    return paths.map((path) => ({
      reader: new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false }),
      writerFd: openSync(path, constants.O_WRONLY),
    }));
  } catch {
    // A container may have no mkfifo or nowhere to write, and the command must still run.
    return [];
  } finally {
    if (directory) rmSync(directory, { recursive: true });
  }
}

/**
 * Copies a child's output to ours, showing each chunk to `watch`, and then no chunk for the end. Returns a function to
 * call once the child has exited. It resolves when all that the child wrote has been read, with the error if some of
 * that could not be written.
 */
export function relay(
  source: Readable,
  target: NodeJS.WriteStream & { fd: number },
  watch: (chunk?: Buffer) => void = () => {},
): () => Promise<Error | undefined> {
  const closed = new Promise((resolve) => source.once('close', resolve));
  let writeError: Error | undefined;
  // No other handler may end the process before the run is reported.
  target.removeAllListeners('error').on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') writeError ??= error;
    // As in a shell pipeline, the command learns that its reader has gone when it next writes.
    source.destroy();
  });
  source.on('data', watch).pipe(target, { end: false });

  return async () => {
    // What is left is at most a pipe's worth, so a slow reader need not hold up the report.
    source.unpipe(target);
    source.on('data', (chunk) => target.write(chunk)).resume();
    await Promise.race([closed, sleep(LINGER_MS, undefined, { ref: false })]);
    await nextTurn();
    if (!source.destroyed) handOver(source, target.fd);
    watch();
    return writeError;
  };
}

/** A background process still holds the pipe. It must neither keep us waiting nor be killed by our leaving. */
function handOver(source: Readable, targetFd: number): void {
  const cat = spawn('cat', { stdio: [source, targetFd, 'ignore'] });
  cat.on('error', () => {}).unref();
  source.destroy();
}
