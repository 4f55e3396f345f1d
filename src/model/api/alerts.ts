import { z } from 'zod';
import { ALERT_EVENTS, DELIVERY_STATES } from '../alert.js';

const time = z.iso.datetime();

export const latePipeline = z.object({
  pipeline: z.string(),
  environment: z.string().nullable(),
  /** In words: `0 2 * * *, Europe/Berlin` or `every 15m`. */
  schedule: z.string(),
  last_started_at: time.nullable(),
  /** The first run that did not come. */
  due_at: time,
  late_seconds: z.number(),
});
export type LatePipeline = z.infer<typeof latePipeline>;

export const staleAsset = z.object({
  asset: z.string(),
  environment: z.string().nullable(),
  freshness_seconds: z.number(),
  last_loaded_at: time.nullable(),
  /** When it stopped being fresh. */
  due_at: time,
  stale_seconds: z.number(),
});
export type StaleAsset = z.infer<typeof staleAsset>;

/** `GET /api/v1/overdue`, longest overdue first. */
export const overdue = z.object({ late_pipelines: z.array(latePipeline), stale_assets: z.array(staleAsset) });
export type Overdue = z.infer<typeof overdue>;

export const channelHealth = z.object({
  channel: z.string(),
  pending: z.number(),
  oldest_pending_seconds: z.number(),
  delivered: z.number(),
  /** Alerts given up on. */
  failed: z.number(),
  failed_attempts: z.number(),
  /** Null once a later attempt has worked. */
  error: z.string().nullable(),
});
export type ChannelHealth = z.infer<typeof channelHealth>;

export const delivery = z.object({
  id: z.number(),
  channel: z.string(),
  event: z.enum(ALERT_EVENTS),
  title: z.string(),
  run_id: z.string().nullable(),
  state: z.enum(DELIVERY_STATES),
  attempts: z.number(),
  raised_at: time,
  finished_at: time.nullable(),
  error: z.string().nullable(),
});
export type Delivery = z.infer<typeof delivery>;

export const alertsQuery = z.strictObject({
  state: z.enum(DELIVERY_STATES).optional(),
  channel: z.string().optional(),
  limit: z.coerce.number().int().min(1).max(1000).default(20),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'expected the next_cursor of an earlier page')
    .optional(),
});
export type AlertsQuery = z.infer<typeof alertsQuery>;

/** `GET /api/v1/alerts`, newest first. */
export const alertsPage = z.object({
  channels: z.array(channelHealth),
  items: z.array(delivery),
  next_cursor: z.string().nullable(),
});
export type AlertsPage = z.infer<typeof alertsPage>;

export const channelTestQuery = z.strictObject({ channel: z.string().optional() });

/** `POST /api/v1/alerts/test`. */
export const channelTests = z.object({
  channels: z.array(z.object({ channel: z.string(), error: z.string().nullable() })),
});
export type ChannelTests = z.infer<typeof channelTests>;
