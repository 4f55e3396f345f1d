import type { ReactNode } from 'react';

/** How far a value is from an earlier one, in percent. */
export function Change({ from, to }: { from: number | null | undefined; to: number | null | undefined }): ReactNode {
  if (!from || to == null) return null;
  const percent = Math.round((100 * (to - from)) / from);
  if (percent === 0) return null;
  return <span className="change">{`${percent > 0 ? '+' : '−'}${Math.abs(percent)}%`}</span>;
}
