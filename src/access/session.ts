import { createHmac, timingSafeEqual } from 'node:crypto';

const LIFETIME_SECONDS = 30 * 24 * 3600;
const SESSIONS = /(?:^|;\s*)runspan_session=(\d{1,12})\.([0-9a-f]{64})(?=;|$)/g;

// A session is an expiry time signed with the token that opened it. So it holds on every replica and across restarts,
// does not contain the token, and ends when the token is changed.

function sign(token: string, expires: string): Buffer {
  return createHmac('sha256', token).update(`runspan session until ${expires}`).digest();
}

function cookie(value: string, maxAge: number, secure: boolean): string {
  return `runspan_session=${value}; Path=/; Max-Age=${maxAge}; HttpOnly; SameSite=Strict${secure ? '; Secure' : ''}`;
}

export function signInCookie(token: string, secure: boolean): string {
  const expires = String(Math.floor(Date.now() / 1000) + LIFETIME_SECONDS);
  return cookie(`${expires}.${sign(token, expires).toString('hex')}`, LIFETIME_SECONDS, secure);
}

export function signOutCookie(): string {
  return cookie('', 0, false);
}

export function hasSession(cookieHeader: string | undefined, tokens: readonly string[]): boolean {
  return [...(cookieHeader ?? '').matchAll(SESSIONS)].some(
    ([, expires = '', signature = '']) =>
      Number(expires) * 1000 > Date.now() &&
      tokens.some((token) => timingSafeEqual(sign(token, expires), Buffer.from(signature, 'hex'))),
  );
}
