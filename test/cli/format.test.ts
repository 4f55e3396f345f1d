import { expect, test } from 'vitest';
import { errorLine } from '../../src/cli/print/format.js';

test.each([
  ['disk full\n', 'disk full'],
  ['Error: no such table\r\n    at load (etl.js:3)', 'Error: no such table ...'],
  ['loading\nTraceback (most recent call last):\n  File "etl.py", line 3\nKeyError: 7', 'KeyError: 7 ...'],
  ['connecting\nFATAL: no such role\nbye', 'FATAL: no such role ...'],
  [null, null],
])('a table shows one line of the error %j', (error, line) => {
  expect(errorLine(error)).toBe(line);
});
