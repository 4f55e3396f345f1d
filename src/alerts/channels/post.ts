import { messageOf, PermanentError } from '../../model/errors.js';
import { parseRetryAfter } from '../../model/retry-after.js';
import { RetryLater } from '../../model/retry-later.js';
import { oneLine } from '../text.js';
import { SEND_TIMEOUT_MS } from './channel.js';

async function readStart(response: Response): Promise<string> {
  for await (const chunk of response.body ?? []) return Buffer.from(chunk).toString();
  return '';
}

/** No error it throws holds the URL's path or query, which are often the secret. */
export async function postJson(url: string, body: string, headers: Record<string, string> = {}): Promise<undefined> {
  const response = await fetch(url, {
    method: 'POST',
    body,
    headers: { ...headers, 'content-type': 'application/json' },
    // Following one would turn the POST into a GET, and call that delivered.
    redirect: 'manual',
    signal: AbortSignal.timeout(SEND_TIMEOUT_MS),
  }).catch((error: Error) => {
    throw new Error(messageOf(error.cause ?? error));
  });
  const reply = await readStart(response).catch(() => '');
  if (response.ok) return;

  const { pathname, searchParams } = new URL(url);
  const secrets = [...pathname.split('/'), ...searchParams.values(), ...Object.values(headers)];
  const masked = secrets.reduce((text, secret) => (secret.length < 6 ? text : text.replaceAll(secret, '***')), reply);
  const message = oneLine(`HTTP ${response.status} ${masked}`, 300);
  if (response.status < 500 && response.status !== 408 && response.status !== 429) throw new PermanentError(message);
  throw new RetryLater(message, parseRetryAfter(response.headers.get('retry-after')) ?? 0);
}
