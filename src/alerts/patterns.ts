import picomatch from 'picomatch';

export type Matcher = (name: string) => boolean;

function anyOf(patterns: string[]): Matcher {
  // Names are not paths: `*` crosses slashes, and parentheses are text.
  const matches = picomatch(
    patterns.map((pattern) => pattern.replace(/[()]/g, '\\$&')),
    { bash: true, dot: true, nonegate: true, windows: false },
  );
  return (name) => patterns.includes(name) || patterns.includes('*') || matches(name);
}

/** A pattern that starts with `!` excludes. With nothing to include, everything is. */
export function matcher(patterns: readonly string[] = []): Matcher {
  const wanted = patterns.filter((pattern) => !pattern.startsWith('!'));
  const included = anyOf(wanted.length > 0 ? wanted : ['*']);
  const excluded = anyOf(patterns.filter((pattern) => pattern.startsWith('!')).map((pattern) => pattern.slice(1)));
  return (name) => included(name) && !excluded(name);
}

export function isPlainName(pattern: string): boolean {
  return !/^!|[*?{]/.test(pattern);
}
