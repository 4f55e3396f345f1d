import type { Family, Labelled, Labels, Sample } from './family.js';

// https://prometheus.io/docs/instrumenting/exposition_formats/#text-format-details

const PIECE_LENGTH = 60_000;
const ESCAPES: Record<string, string> = { '\\': '\\\\', '"': '\\"', '\n': '\\n' };

function pairsOf(labels: Labels | undefined): string[] {
  return Object.entries(labels ?? {}).map(
    ([name, value]) => `${name}="${value.replace(/[\\"\n]/g, (found) => ESCAPES[found] ?? '')}"`,
  );
}

function linesOf<Subject>({ name, read }: Family<Subject>, subject: Subject, shared: string[]): string {
  const found = read(subject) ?? [];
  const samples: Sample[] = typeof found === 'number' ? [{ value: found }] : found;
  const parts = samples.flatMap(({ labels, value, suffix = '' }) => {
    const pairs = [...shared, ...pairsOf(labels)].join(',');
    return [name, suffix, pairs && `{${pairs}}`, ' ', value, '\n'];
  });
  return parts.join('');
}

/**
 * Writes some families for many subjects, and writes again only for a subject that is a new object. prom-client
 * formats every series at every scrape, which is too slow for 10,000 assets.
 */
export class Exposition<Subject extends object> {
  private readonly written = new WeakMap<Subject, string[]>();

  constructor(private readonly families: readonly Family<Subject>[]) {}

  /** The text in pieces, each put together when it is asked for, so that a large scrape is never in memory whole. */
  *of(subjects: readonly Labelled<Subject>[]): Iterable<string> {
    const bySubject = subjects.map(({ subject, labels }) => this.written.get(subject) ?? this.write(subject, labels));
    for (const [index, { name, type, help }] of this.families.entries()) {
      let piece = `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
      for (const lines of bySubject) {
        piece += lines[index];
        if (piece.length < PIECE_LENGTH) continue;
        yield piece;
        piece = '';
      }
      yield piece;
    }
  }

  private write(subject: Subject, labels: Labels): string[] {
    const shared = pairsOf(labels);
    const lines = this.families.map((family) => linesOf(family, subject, shared));
    this.written.set(subject, lines);
    return lines;
  }
}
