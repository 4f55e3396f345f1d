import { JsonLines } from './json-lines.js';
import { createStepCounts, noteStepCounts, readStepCounts, STEP_COUNTS_VARIABLE } from './step-counts.js';

/** Sums of fractions differ a little with their order. */
const ROUNDING = 1e-9;

export interface Counting {
  jsonLines: JsonLines;
  /** For the command. */
  variables: NodeJS.ProcessEnv;
  attributes(): Record<string, string | number>;
  /** Call it when all of the command's output has been read. */
  finish(): void;
}

/** Counts a command's JSON lines. Lines that are not `reported` are still read, to keep an outer exec off them. */
export function startCounting(reported: boolean, env: NodeJS.ProcessEnv, warn: (message: string) => void): Counting {
  const outer = env[STEP_COUNTS_VARIABLE];
  const own = createStepCounts();
  // A name is noted before its line is passed on, so that no heartbeat of the outer exec has it.
  const jsonLines = new JsonLines((name) => noteStepCounts(outer, [[name, 0]]));
  return {
    jsonLines,
    variables: { [STEP_COUNTS_VARIABLE]: own },
    attributes: () => (reported ? jsonLines.attributes(readStepCounts(own)) : {}),
    finish(): void {
      noteStepCounts(outer, jsonLines.counters);
      if (!reported) return;
      for (const [name, ofSteps] of readStepCounts(own)) {
        const outside = (jsonLines.counters.get(name) ?? ofSteps) - ofSteps;
        if (outside > Math.abs(ofSteps) * ROUNDING)
          warn(`${name} is the sum over the steps, so the ${outside} printed outside them is not counted`);
      }
    },
  };
}
