import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

export interface ProgramOptions {
  cwd?: string;
  /** Added to ours. */
  env?: NodeJS.ProcessEnv;
  /** The default is only 0. */
  exitCodes?: number[];
}

/** Our environment without the settings that would point a program at some other collector or run. */
export function cleanEnvironment(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^(OTEL_|RUNSPAN_|TRACEPARENT$)/.test(name));
  return { ...Object.fromEntries(kept), PYTHONDONTWRITEBYTECODE: '1', DO_NOT_TRACK: '1' };
}

/** Runs an outside program to its end and returns its stdout. Any other exit throws, with the end of its output. */
export async function runProgram(file: string, args: string[], options: ProgramOptions = {}): Promise<string> {
  const { cwd, env, exitCodes = [0] } = options;
  const child = spawn(file, args, { cwd, env: { ...cleanEnvironment(), ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (exitCodes.includes(code)) return stdout;
  throw new Error(
    `${file} ${args.join(' ')} ended with ${code ?? signal}\n${stdout.slice(-4000)}\n${stderr.slice(-4000)}`,
  );
}
