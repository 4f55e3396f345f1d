import { buffer } from 'node:stream/consumers';
import { to as copyTo } from 'pg-copy-streams';
import { listTables } from '../../src/store/backup/tables.js';
import { migrate } from '../../src/store/migrate.js';
import { timed } from '../measure/statistics.js';
import { using } from '../using.js';
import { connect, createDatabase, type PrivateDatabase } from './postgres.js';

export interface Dump {
  tables: { target: string; identifier: string; rows: Buffer; count: number }[];
  /** On disk, indexes included. */
  bytes: number;
}

/** Every row of every table, in COPY's binary format. */
export async function dump(database: PrivateDatabase): Promise<Dump> {
  const dumped: Dump = { tables: [], bytes: 0 };
  await using(connect(database), async ({ client }) => {
    for (const { identifier, columns } of await listTables(database)) {
      const target = `${identifier} (${columns.join(', ')})`;
      const stream = client.query(copyTo(`COPY ${target} TO STDOUT (FORMAT binary)`));
      dumped.tables.push({ target, identifier, rows: await buffer(stream), count: stream.rowCount });
      dumped.bytes += Number(
        (await client.query('SELECT pg_total_relation_size($1) AS size', [identifier])).rows[0].size,
      );
    }
  });
  return dumped;
}

/** The seconds it takes to load them into an empty, migrated database, in one transaction. */
export function timeBareCopy({ tables }: Dump): Promise<number> {
  return using(createDatabase(), async (database) => {
    await migrate(database);
    const milliseconds = await timed(() =>
      database.transaction(async (transaction) => {
        for (const { target, rows } of tables) await transaction.copyIn(target, rows);
      }),
    );
    for (const { identifier, count } of tables) {
      const [found] = await database.query<{ count: number }>(`SELECT count(*) FROM ${identifier}`);
      if (found?.count !== count) throw new Error(`COPY loaded ${found?.count} rows into ${identifier}, not ${count}`);
    }
    return milliseconds / 1000;
  });
}
