import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** The path of something that `.ci/tools/<tool>.sh` installs, such as `toolPath('dagster', 'bin/python')`. */
export function toolPath(tool: string, ...inside: string[]): string {
  const path = join(process.env.RUNSPAN_TOOLS || join(homedir(), '.cache/runspan'), tool, ...inside);
  if (!existsSync(path)) throw new Error(`${path} is missing: run .ci/install`);
  return path;
}
