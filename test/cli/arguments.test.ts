import { afterEach, expect, test, vi } from 'vitest';
import { parseMoment } from '../../src/cli/arguments.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

test.each([
  ['2027-01-31', '2027-01-30T23:00:00.000Z'],
  ['2027/1/5', '2027-01-04T23:00:00.000Z'],
  ['2027-07-01 14:00', '2027-07-01T12:00:00.000Z'],
  ['2027-01-31t14:00:05z', '2027-01-31T14:00:05.000Z'],
  ['2027-01-31 14:00:00 -0500', '2027-01-31T19:00:00.000Z'],
  ['90m', '2027-03-01T10:30:00.000Z'],
  ['0d', '2027-03-01T12:00:00.000Z'],
])('in Berlin, %s is %s', async (text, expected) => {
  vi.stubEnv('TZ', 'Europe/Berlin');
  vi.useFakeTimers({ now: Date.parse('2027-03-01T12:00:00Z'), toFake: ['Date'] });
  expect(await parseMoment('--since', text)).toBe(expected);
});

test.each(['2027-02-30', '2027-13-01', '2027-01-01 25:00', '01/02/2027', '2027', 'yesterday', '', '9999999y'])(
  '"%s" is refused, not guessed',
  async (text) => {
    await expect(parseMoment('--since', text)).rejects.toThrow('--since takes a date');
  },
);
