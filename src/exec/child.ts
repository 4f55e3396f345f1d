import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { messageOf } from '../model/errors.js';
import type { Status } from '../model/status.js';
import type { JsonLines } from './json-lines.js';
import { openPipes, relay } from './pipes.js';
import { Tail } from './tail.js';

const STOP_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGQUIT', 'SIGHUP'];
const PASSED_ON: readonly NodeJS.Signals[] = [...STOP_SIGNALS, 'SIGUSR1', 'SIGUSR2'];

export interface Outcome {
  status: Status;
  /** As a shell would give it: 128 plus the number of a fatal signal. */
  exitCode: number;
  /** The signal that ended the command. */
  signal?: NodeJS.Signals;
  finishedAt: number;
  error?: string;
}

export interface ChildOptions {
  env: NodeJS.ProcessEnv;
  /** Without it, the child writes straight to our stdout and stderr. */
  capture: boolean;
  jsonLines?: JsonLines;
  warn(message: string): void;
}

/** Starts the command before it returns, and resolves when the command has ended. */
export async function runChild(file: string, args: string[], options: ChildOptions): Promise<Outcome> {
  const pipes = options.capture ? openPipes() : [];
  const [out, err] = [0, 1].map((index) => pipes[index]?.writerFd ?? (options.capture ? 'pipe' : 'inherit'));
  let child: ChildProcess | undefined;
  const received = passSignals((signal) => child?.kill(signal));
  const tail = new Tail();
  try {
    try {
      child = spawn(file, args, { env: options.env, stdio: ['inherit', out, err] });
    } finally {
      for (const { writerFd } of pipes) closeSync(writerFd);
    }
    const exited = exitOf(child);
    const drains = [child.stdout, child.stderr].map((own, index) => {
      const source = pipes[index]?.reader ?? own;
      const readJson = options.jsonLines?.reader();
      const drain =
        source &&
        relay(source, index ? process.stderr : process.stdout, (chunk) => {
          readJson?.(chunk);
          if (index) tail.add(chunk);
        });
      return async () => {
        await drain?.();
        readJson?.();
      };
    });
    const { code, signal } = await exited;
    const finishedAt = Date.now();
    await Promise.all(drains.map((drain) => drain()));
    return { ...judge(code, signal, received, tail.text()), finishedAt };
  } catch (cause) {
    const missing = (cause as NodeJS.ErrnoException).code === 'ENOENT';
    const error = `cannot run ${file}: ${missing ? 'command not found' : messageOf(cause)}`;
    options.warn(error);
    return { status: 'FAILED', exitCode: missing ? 127 : 126, finishedAt: Date.now(), error };
  }
}

function exitOf(child: ChildProcess): Promise<{ code: number; signal?: NodeJS.Signals }> {
  return new Promise((resolve, reject) => {
    // Once it has started, an error is only a signal that could not be delivered.
    child.on('error', (error) => child.pid === undefined && reject(error));
    child.on('exit', (code, signal) =>
      resolve(signal ? { code: 128 + constants.signals[signal], signal } : { code: code ?? 1 }),
    );
  });
}

/** Returns the set of signals received so far. The handlers stay, so that a second Ctrl-C cannot lose the report. */
function passSignals(pass: (signal: NodeJS.Signals) => void): ReadonlySet<NodeJS.Signals> {
  const received = new Set<NodeJS.Signals>();
  for (const signal of PASSED_ON) {
    // A terminal sends these to the child as well, and many programs take a second one to mean "skip cleaning up".
    const fromKeyboard = (signal === 'SIGINT' || signal === 'SIGQUIT') && isatty(0);
    process.on(signal, () => {
      received.add(signal);
      if (!fromKeyboard) pass(signal);
    });
  }
  return received;
}

function judge(
  exitCode: number,
  signal: NodeJS.Signals | undefined,
  received: ReadonlySet<NodeJS.Signals>,
  stderr: string,
): Omit<Outcome, 'finishedAt'> {
  // A command that stops cleanly when asked has still not done its work. SIGHUP, though, may be ignored or mean "reload".
  const stop = STOP_SIGNALS.find(
    (one) => one === signal || (received.has(one) && (one !== 'SIGHUP' || exitCode !== 0)),
  );
  if (stop) return { status: 'CANCELLED', exitCode, signal, error: `Stopped by ${stop}` };
  if (signal) return { status: 'FAILED', exitCode, signal, error: `Killed by ${signal}\n${stderr}`.trim() };
  if (exitCode !== 0) return { status: 'FAILED', exitCode, error: stderr || `Exited with code ${exitCode}` };
  return { status: 'SUCCESS', exitCode };
}
