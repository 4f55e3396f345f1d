import { Cron } from 'croner';

/** Times are milliseconds since the Unix epoch. */
export interface Schedule {
  description: string;
  /** The first due time after `time`, or Infinity. */
  after(time: number): number;
  /** The first due time that a run begun at `time` does not answer for. */
  afterRun(time: number): number;
}

const MOST_EARLY_MS = 60_000;

export function intervalSchedule(everyMs: number, description: string): Schedule {
  const after = (time: number): number => time + everyMs;
  return { description, after, afterRun: after };
}

/** Throws if the pattern cannot be read. Clock changes follow Vixie cron, as most schedulers do. */
export function cronSchedule(pattern: string, timezone: string): Schedule {
  const cron = new Cron(pattern, { timezone, sloppyRanges: true, fixedTimeRule: 'no-wildcard' });
  const after = (time: number): number => cron.nextRun(new Date(time))?.getTime() ?? Infinity;
  return {
    description: `${pattern}, ${timezone}`,
    after,
    afterRun(time: number): number {
      const due = after(time);
      if (due - time > MOST_EARLY_MS) return due;
      // The sender's clock may be a little behind its scheduler's.
      const following = after(due);
      return due - time <= (following - due) / 10 ? following : due;
    },
  };
}
