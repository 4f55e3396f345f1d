import { randomUUID } from 'node:crypto';

/** Sent with what we forward, so that our receivers know it when a proxy or a port mapping leads it back to them. */
export const SENDER_HEADER = 'runspan-sender';
export const SENDER_ID: string = randomUUID();
