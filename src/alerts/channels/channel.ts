import type { Alert } from '../../model/alert.js';
import type { Message } from '../message.js';
import type { Route } from './route.js';

/** Resolves with a warning if only some recipients took it. Throws PermanentError where no retry can help. */
type Send<Content> = (content: Content) => Promise<string | undefined>;

export interface Channel extends Route {
  /** The least time between two messages. */
  gapMs: number;
  sendAlert: Send<Alert>;
  /** Absent where every alert goes by itself. */
  sendDigest?: Send<Message>;
}

/** A service that is silent for longer is abandoned, well before the sender's lease runs out. */
export const SEND_TIMEOUT_MS = 20_000;
