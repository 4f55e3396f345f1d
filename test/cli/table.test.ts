import { stripVTControlCharacters } from 'node:util';
import { afterAll, expect, test, vi } from 'vitest';

const { isTTY, columns } = process.stdout;
Object.assign(process.stdout, { isTTY: true });
vi.stubEnv('NO_COLOR', '1');
const { table } = await import('../../src/cli/print/table.js');
afterAll(() => {
  Object.assign(process.stdout, { isTTY, columns });
  vi.unstubAllEnvs();
});

function draw(width) {
  process.stdout.columns = width;
  return table(
    [
      { title: 'NAME', cell: (row) => row.name },
      { title: 'UNUSED', cell: () => null },
      { title: 'ROWS', cell: (row) => row.rows, right: true, spare: 1 },
      { title: 'ERROR', cell: (row) => row.error, shrinks: true },
    ],
    [
      { name: '注文データ', rows: '7' },
      { name: 'orders', error: 'the disk of the warehouse is full' },
    ],
  ).map(stripVTControlCharacters);
}

test('columns line up by their width on the screen', () => {
  expect(draw(80)).toEqual([
    'NAME        ROWS  ERROR',
    '注文データ     7',
    'orders         -  the disk of the warehouse is full',
  ]);
});

test('a narrow terminal first shortens free text, then loses spare columns', () => {
  expect(draw(40)[2]).toBe('orders         -  the disk of the wareh…');
  expect(draw(30)[2]).toBe('orders      the disk of the w…');
});
