import type { MessagePort } from 'node:worker_threads';
import { type Endpoint, transferHandlers } from 'comlink';
import { messageOf, PermanentError, UserError } from '../model/errors.js';

const ERROR_CLASSES = { PermanentError, UserError, Error };

/** An error on its way to another thread. Copying would lose its class, which decides how it is handled. */
export interface PackedError {
  kind: keyof typeof ERROR_CLASSES;
  message: string;
  stack: string | undefined;
}

export function packError(error: unknown): PackedError {
  const kind = error instanceof PermanentError ? 'PermanentError' : error instanceof UserError ? 'UserError' : 'Error';
  return { kind, message: messageOf(error), stack: error instanceof Error ? error.stack : undefined };
}

export function unpackError({ kind, message, stack }: PackedError): Error {
  return Object.assign(new ERROR_CLASSES[kind](message), { stack });
}

/** A comlink endpoint over which thrown errors keep their class. */
export function link(port: MessagePort): Endpoint {
  const thrown = transferHandlers.get('throw');
  transferHandlers.set('throw', {
    canHandle: (value): value is { value: unknown } => thrown?.canHandle(value) ?? false,
    serialize: ({ value }: { value: unknown }) => [packError(value), []],
    deserialize: (packed: PackedError) => {
      throw unpackError(packed);
    },
  });
  // Node's ports are event targets, as comlink needs; only their types say otherwise.
  return port as unknown as Endpoint;
}
