import type { Signal } from '../model/telemetry.js';
import type { Address } from './address.js';
import type { TlsFiles } from './credentials.js';

export interface TransportOptions {
  address: Address;
  headers: Record<string, string>;
  gzip: boolean;
  timeoutMs: number;
  tls: TlsFiles;
}

export interface Acceptance {
  outcome: 'accepted';
  /** From a partial success. */
  rejected: number;
  message: string;
}

export interface Failure {
  /**
   * `refused`: the request is called invalid. `failed`: it met an error that OTLP says not to retry. Whatever is not
   * about the request at all, wrong credentials included, is `unavailable`.
   */
  outcome: 'refused' | 'failed' | 'too-large' | 'unavailable';
  message: string;
  retryAfterMs?: number | undefined;
}

export type Reply = Acceptance | Failure;

export interface Transport {
  /** Never rejects. */
  send(signal: Signal, body: Buffer): Promise<Reply>;
  /** Also ends the calls in flight. */
  close(): void;
}

export const MAX_REPLY_BYTES = 4 * 1024 * 1024;

/** Size has no status of its own in gRPC, and the Collector's HTTP receiver answers it with a plain 400. */
export function speaksOfSize(message: string): boolean {
  return /\b(body|message|request)\b.{0,40}(too large|larger than|exceeds max)/i.test(message);
}
