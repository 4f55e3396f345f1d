import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createTestDatabase, type TestDatabase } from '../support/database.js';

let database: TestDatabase;
beforeAll(async () => {
  database = await createTestDatabase();
  await database.query('CREATE TABLE items (id integer PRIMARY KEY)');
});
afterAll(() => database.close());

const has = async (id: number) => (await database.query('SELECT FROM items WHERE id = $1', [id])).length === 1;

function binaryRows(ids: number[]) {
  const rows = ids.map((id) => {
    const row = Buffer.from([0, 1, 0, 0, 0, 4, 0, 0, 0, 0]);
    row.writeInt32BE(id, 6);
    return row;
  });
  return Buffer.concat([
    Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'),
    Buffer.alloc(8),
    ...rows,
    Buffer.from([255, 255]),
  ]);
}

describe('values', () => {
  const moment = new Date('2026-03-29T01:30:00.123Z');
  const awkward = ['a,b', '"quoted"', 'back\\slash', '{}', 'NULL', '', null, 'é😀'];

  test.each([
    ['text', 'é😀\n', 'é😀\n'],
    ['text', undefined, null],
    ['boolean', false, false],
    ['bigint', 2 ** 53 - 1, 2 ** 53 - 1],
    ['bigint', -5n, -5],
    ['numeric', 1.5, 1.5],
    ['float8', 0.1 + 0.2, 0.1 + 0.2],
    ['float8', Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY],
    ['timestamptz', moment, moment],
    ['bytea', new Uint8Array([9, 0, 255]).subarray(1), Buffer.from([0, 255])],
    ['json', { a: [1, null] }, { a: [1, null] }],
    ['jsonb', '[{"a": 1}]', [{ a: 1 }]],
    ['text[]', awkward, awkward],
    ['text[]', [], []],
    ['bigint[]', [1, null, 2 ** 40], [1, null, 2 ** 40]],
    ['numeric[]', [1.5], [1.5]],
    ['timestamptz[]', [moment, null], [moment, null]],
    ['bytea[]', [new Uint8Array([1])], [Buffer.from([1])]],
    ['json[]', [{ a: '"' }], [{ a: '"' }]],
  ])('%s: %o', async (type, sent, expected) => {
    expect(await database.query(`SELECT $1::${type} AS value`, [sent])).toEqual([{ value: expected }]);
  });

  test('a 64-bit parameter is exact', async () => {
    expect(await database.query('SELECT $1::bigint::text AS n', [2n ** 63n - 1n])).toEqual([
      { n: '9223372036854775807' },
    ]);
  });

  test('days are UTC days', async () => {
    const rows = await database.query(`SELECT date_trunc('day', $1::timestamptz) AS day`, [moment]);
    expect(rows).toEqual([{ day: new Date('2026-03-29') }]);
  });

  test('megabytes pass both ways', async () => {
    const text = 'x'.repeat(5_000_000);
    const [row] = await database.query<{ text: string }>('SELECT $1::text AS text', [text]);
    expect(row!.text === text).toBe(true);
  });
});

describe('errors', () => {
  test('carry their SQLSTATE, and later statements get their own answers', async () => {
    for (let round = 0; round < 3; round++) {
      const results = await Promise.allSettled([
        database.query('SELECT 1 / $1::integer', [0]),
        database.query('SELECT $1::integer AS n', [1]),
        database.query('SELEC $1', [1]),
        database.query('SELECT $1::text', ['\0']),
        database.query('SELEC'),
        database.query('SELECT 2 AS n'),
      ]);
      const outcomes = results.map((result) => (result.status === 'fulfilled' ? result.value : result.reason.code));
      expect(outcomes).toEqual(['22012', [{ n: 1 }], '42601', '22021', '42601', [{ n: 2 }]]);
    }
  });
});

describe('transactions', () => {
  test('commit, with statements sent together running in order', async () => {
    const [, rows] = await database.transaction((transaction) =>
      Promise.all([
        transaction.script('INSERT INTO items VALUES (1); INSERT INTO items VALUES (2)'),
        transaction.query('SELECT id FROM items WHERE id <= $1 ORDER BY id', [2]),
      ]),
    );
    expect(rows).toEqual([{ id: 1 }, { id: 2 }]);
    expect(await has(2)).toBe(true);
  });

  test('roll back when the work throws, and are not seen meanwhile', async () => {
    let seen;
    const failing = database.transaction(async (transaction) => {
      await transaction.query('INSERT INTO items VALUES (3)');
      seen = has(3);
      await transaction.query('SELECT 1');
      throw new Error('no');
    });
    await expect(failing).rejects.toThrow('no');
    expect([await seen, await has(3)]).toEqual([false, false]);
  });

  test('do not claim to commit after a failure that the work swallowed', async () => {
    const work = database.transaction((transaction) => transaction.query('SELECT 1 / 0').catch(() => {}));
    await expect(work).rejects.toThrow('rolled back');
  });

  test('cannot be used once ended', async () => {
    const ended = await database.transaction(async (transaction) => transaction);
    await expect(ended.query('SELECT 1')).rejects.toThrow('already ended');
  });

  test.each(['40P01', '40001'])('are run again after %s', async (code) => {
    let attempts = 0;
    await database.transaction(async (transaction) => {
      if (++attempts < 3) await transaction.script(`DO $$ BEGIN RAISE SQLSTATE '${code}'; END $$`);
    });
    expect(attempts).toBe(3);
  });
});

describe('COPY', () => {
  test('loads binary rows', async () => {
    const ids = Array.from({ length: 20_000 }, (_, index) => 1000 + index);
    await database.transaction((transaction) => transaction.copyIn('items (id)', binaryRows(ids)));
    expect(await database.query('SELECT count(*) FROM items WHERE id >= 1000')).toEqual([{ count: 20_000 }]);
  });

  test.each([
    ['a repeated key', 'items', binaryRows([7, 7]), '23505'],
    ['bytes of another format', 'items', Buffer.from('7\n'), '22P04'],
    ['a missing table', 'nowhere', binaryRows([7]), '42P01'],
  ])('fails cleanly on %s', async (_, target, rows, code) => {
    await expect(database.transaction((transaction) => transaction.copyIn(target, rows))).rejects.toMatchObject({
      code,
    });
    expect(await has(7)).toBe(false);
  });
});
