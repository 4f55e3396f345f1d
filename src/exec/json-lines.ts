import { StringDecoder } from 'node:string_decoder';

const MAX_LINE_LENGTH = 65_536;
const MAX_COUNTERS = 100;
const ROW_COUNTS: ReadonlySet<string> = new Set(['rows_read', 'rows_written']);

/** Numbers that loggers add to every line, and others that mean nothing when summed. */
const NOT_COUNTERS =
  /^(v|version|level|levelno|severity|priority|time|timestamp|ts|created|msecs|relativeCreated|line|lineno|pid|ppid|tid|process|thread|port|status|code|id)$|_(id|at|code)$/i;

/** Fields that state where things stand, so the latest holds. */
const LATEST_VALUES: ReadonlyMap<string, string> = new Map([
  ['progress_done', 'pipeline.progress.done'],
  ['progress_total', 'pipeline.progress.total'],
  ['watermark', 'pipeline.watermark'],
]);

/** Gathers `pipeline.*` attributes from the lines of a command's output that are JSON objects. */
export class JsonLines {
  readonly counters = new Map<string, number>();
  private readonly latest = new Map<string, string | number>();
  private readonly onNewCounter: (name: string) => void;

  constructor(onNewCounter: (name: string) => void = () => {}) {
    this.onNewCounter = onNewCounter;
  }

  /** Returns a reader for one stream. Call it with no chunk at the end, for a last line that has no newline. */
  reader(): (chunk?: Buffer) => void {
    const decoder = new StringDecoder();
    let unfinished = '';
    return (chunk) => {
      const lines = (unfinished + (chunk ? decoder.write(chunk) : '\n')).split('\n');
      // One character over the limit is enough to pass the line over when it ends.
      unfinished = lines.pop()?.slice(0, MAX_LINE_LENGTH + 1) ?? '';
      for (const line of lines) if (line.length <= MAX_LINE_LENGTH) this.read(line.trim());
    };
  }

  /** Counters named in `ofSteps` are left out, so that the server sums the steps' last attempts. */
  attributes(ofSteps: ReadonlyMap<string, number> = new Map()): Record<string, string | number> {
    const own = [...this.counters].filter(([name]) => !ofSteps.has(name));
    const counters = own.map(([name, total]) => [
      ROW_COUNTS.has(name) ? `pipeline.${name}` : `pipeline.stats.${name}`,
      total,
    ]);
    return Object.fromEntries([...counters, ...this.latest]);
  }

  private read(line: string): void {
    if (!line.startsWith('{') || !line.endsWith('}')) return;
    for (const [name, value] of Object.entries(parseObject(line))) {
      const attribute = LATEST_VALUES.get(name);
      if (attribute && (typeof value === 'string' || typeof value === 'number')) this.latest.set(attribute, value);
      else if (typeof value === 'number' && Number.isFinite(value)) this.count(name, value);
    }
  }

  private count(name: string, amount: number): void {
    const total = this.counters.get(name);
    if (total === undefined) {
      const wanted = name && this.counters.size < MAX_COUNTERS && !NOT_COUNTERS.test(name);
      if (!wanted && !ROW_COUNTS.has(name)) return;
      this.onNewCounter(name);
    }
    this.counters.set(name, (total ?? 0) + amount);
  }
}

function parseObject(line: string): object {
  try {
    return JSON.parse(line);
  } catch {
    return {};
  }
}
