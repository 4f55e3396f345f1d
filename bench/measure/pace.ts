import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo, type Protocol } from '../load/client.js';
import type { Request, Traffic } from '../load/traffic.js';
import type { Subject } from '../subjects/subject.js';
import { requestsFor, send } from './drive.js';

export interface PacedLoad {
  traffic: Traffic;
  protocol: Protocol;
  requestsPerSecond: number;
  seconds: number;
  onReply?(request: Request): void;
}

/** Sends by the clock, without waiting for replies, so a slow reply hides no others. Resolves with their times. */
export async function pace(subject: Subject, load: PacedLoad): Promise<number[]> {
  const { traffic, protocol, requestsPerSecond, seconds, onReply } = load;
  const client = connectTo(protocol, subject.urls[protocol]);
  const replies: Promise<number>[] = [];
  const start = performance.now();
  for (const request of requestsFor(subject, traffic, () => replies.length < requestsPerSecond * seconds)) {
    const wait = start + (replies.length * 1000) / requestsPerSecond - performance.now();
    if (wait > 0) await sleep(wait);
    const reply = send(subject, client, request);
    // A failure is reported below, with the rest.
    reply.then(
      () => onReply?.(request),
      () => {},
    );
    replies.push(reply);
  }
  return Promise.all(replies).finally(() => client.close());
}
