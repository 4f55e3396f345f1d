import { z } from 'zod';
import {
  counters,
  cursorInput,
  environment,
  limitInput,
  nameInput,
  nextCursor,
  project,
  scopeFilters,
  status,
  textInput,
  time,
  timeInput,
} from './common.js';
import { runBrief } from './runs.js';

const pipelineName = z.object({ pipeline: z.string(), project, environment });

export const pipelineParams = z.object({ pipeline: nameInput });
export const pipelineQuery = z.strictObject({
  project: textInput.optional().describe('Empty for none. Needed only where several projects have the pipeline'),
  environment: textInput.optional().describe('Empty for none. Needed only where several environments have it'),
});

const stepStatistics = z.object({
  step: z.string().describe('The instances of a mapped step count as one, such as `load[]`'),
  runs: z.number().describe('The runs in which it succeeded or failed'),
  median_seconds: z.number().nullable().describe('Of its successes; of a mapped step, of the slowest instance'),
  max_seconds: z.number().nullable(),
  failed_runs: z.number(),
  retried_runs: z.number().describe('The runs in which it succeeded, but only after a retry'),
  last_trouble_run_id: z.string().nullable().describe('The latest run in which it failed or was retried'),
});
export type StepStatistics = z.infer<typeof stepStatistics>;

const recentRun = runBrief.extend({
  queued_seconds: z.number().nullable().describe('Null where its tool does not say, and while it is queued'),
  partition_key: z.string().nullable(),
  cause: z.string().nullable(),
});
export type RecentRun = z.infer<typeof recentRun>;

export const pipelineDetail = pipelineName.extend({
  source: z.string().nullable().describe('Null until it has run'),
  owners: z.array(z.string()),
  tags: z.array(z.string()),
  schedule: z
    .object({
      rule: z.string(),
      due_at: time.nullable().describe('The first due time that no run has met'),
      grace_seconds: z.number(),
      late: z.boolean(),
    })
    .nullable(),
  runs: z.array(recentRun).describe('The newest 100'),
  step_runs: z.number().describe('How many finished runs the steps are measured over: 50, or fewer if they are large'),
  slowest_steps: z.array(stepStatistics).describe('At most 10, by median. Steps that hold others are left out'),
  flakiest_steps: z
    .array(stepStatistics)
    .describe('At most 10 of the steps that go wrong in some runs and pass in some'),
});
export type PipelineDetail = z.infer<typeof pipelineDetail>;

const backfill = z.object({
  backfill_id: z.string(),
  started_at: time,
  finished_at: time.nullable().describe('Null while any of its runs is queued or running'),
  runs: z.number(),
  partitions: counters.describe('By the status of the latest run of each. Those not yet queued are unknown'),
});
export type Backfill = z.infer<typeof backfill>;

export const backfillsReply = z.object({ backfills: z.array(backfill).describe('The newest 20') });

export const timelineQuery = z.strictObject({
  ...scopeFilters,
  search: nameInput.optional().describe("Part of a pipeline's name"),
  hours: z.coerce
    .number<number>('expected a number from 1 to 744')
    .min(1)
    .max(744)
    .default(24)
    .describe('How far back it reaches'),
  until: timeInput.optional().describe('The default is now'),
  limit: limitInput(50, 200),
  cursor: cursorInput,
});
export type TimelineQuery = z.infer<typeof timelineQuery>;

const timelineBar = z.object({
  run_id: z.string().describe('Its run, or one of its runs'),
  runs: z.number().describe('Runs with one status that began within a 120th of the period are one bar'),
  status,
  queued_at: time.nullable(),
  started_at: time,
  last_started_at: time.describe('When the last of its runs started'),
  finished_at: time.nullable().describe('Null while it is queued or running'),
});
export type TimelineBar = z.infer<typeof timelineBar>;

const timelineRow = pipelineName.extend({
  source: z.string().nullable(),
  schedule: z.string().nullable(),
  bars: z.array(timelineBar),
  missing: z
    .array(z.object({ due_at: time, until: time.nullable().describe('When the next run began') }))
    .describe('The stretches in which its present schedule was due and no run began within the grace period'),
  cut_at: time
    .nullable()
    .describe('Set where it has too many runs to read: those that started in the period before this time are left out'),
});
export type TimelineRow = z.infer<typeof timelineRow>;

export const timelineReply = z.object({
  since: time,
  until: time,
  pipelines: z.array(timelineRow).describe('Those that failed or missed a run, then those that ran, then the rest'),
  next_cursor: nextCursor,
});
export type TimelineReply = z.infer<typeof timelineReply>;
