import type { ReactNode } from 'react';
import { ApiError } from '../data/api.js';
import { useSessionChange } from '../data/session.js';

export function SignIn(): ReactNode {
  const { mutate, error, isPending } = useSessionChange();
  const isWrong = error instanceof ApiError && error.status === 401;
  return (
    <form className="card sign-in" action={(form) => mutate(String(form.get('token')).trim())}>
      <title>Sign in · runspan</title>
      <h1>Sign in</h1>
      <p className="muted">This server needs an access token.</p>
      <label className="field">
        Token
        <input name="token" type="password" autoComplete="current-password" required aria-invalid={isWrong} />
      </label>
      {error && (
        <p role="alert" className="tone-bad toned">
          {isWrong ? 'That token was not accepted.' : error.message}
        </p>
      )}
      <button type="submit" className="button primary" disabled={isPending}>
        Sign in
      </button>
    </form>
  );
}
