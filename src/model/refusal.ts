import type { RefusalReason } from './intake.js';

/** An export request that is not acknowledged. The message goes back to the sender. */
export class Refusal extends Error {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, message: string) {
    super(message);
    this.reason = reason;
  }
}
