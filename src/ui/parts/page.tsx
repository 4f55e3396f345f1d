import './page.css';
import type { ReactNode } from 'react';

interface PageProps {
  title: string;
  /** Follows the title on its line. */
  beside?: ReactNode;
  /** At the far end of that line. */
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, beside, actions, children }: PageProps): ReactNode {
  return (
    <div className="page">
      <title>{`${title} · runspan`}</title>
      <div className="page-head">
        <h1>{title}</h1>
        {beside}
        {actions && <div className="actions">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

export function Card({ title, actions, children }: Omit<PageProps, 'beside'>): ReactNode {
  return (
    <section className="card">
      <div className="card-head">
        <h2>{title}</h2>
        {actions && <div className="actions">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

/** Labelled values, in a row or one a line. Those that are absent are left out. */
export function Facts({ layout, facts }: { layout: 'row' | 'list'; facts: Record<string, ReactNode> }): ReactNode {
  const present = Object.entries(facts).filter(([, value]) => value != null && value !== false);
  if (present.length === 0) return null;
  return (
    <dl className={`facts-${layout}`}>
      {present.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Attributes({ values }: { values: Record<string, unknown> | null }): ReactNode {
  const texts = Object.entries(values ?? {}).map(([key, value]) => [
    key,
    <code key={key}>{typeof value === 'string' ? value : JSON.stringify(value)}</code>,
  ]);
  return <Facts layout="list" facts={Object.fromEntries(texts)} />;
}
