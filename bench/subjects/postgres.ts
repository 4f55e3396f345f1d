import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import type { Database } from '../../src/store/database.js';
import { openDatabase } from '../../src/store/open.js';
import { createServerDatabase, silentLogger } from '../../test/support/database.js';
import { startPostgres } from '../../test/support/postgres.js';
import { using } from '../using.js';

/** The benchmark's own server, with every setting as `initdb` leaves it. */
export interface Postgres {
  pid(): number;
  version: string;
  /** Runs `work` with the server shut down. */
  whileDown<Result>(work: () => Promise<Result>): Promise<Result>;
  stop(): Promise<void>;
}

export interface PrivateDatabase extends Database {
  url: string;
  stop(): Promise<void>;
}

export async function startOwnPostgres(): Promise<Postgres> {
  const server = await startPostgres({ fsync: true });
  process.env.RUNSPAN_TEST_DATABASE_URL = server.url;
  const [settings] = await using(createDatabase(), (database) =>
    database.query<{ directory: string; version: string; fsync: string }>(
      `SELECT current_setting('data_directory') AS directory, current_setting('server_version') AS version,
         current_setting('fsync') AS fsync`,
    ),
  );
  if (settings?.fsync !== 'on') {
    await server.remove();
    throw new Error('Postgres started with fsync off');
  }
  return {
    version: settings.version,
    pid: () => Number.parseInt(readFileSync(join(settings.directory, 'postmaster.pid'), 'utf8'), 10),
    async whileDown<Result>(work: () => Promise<Result>): Promise<Result> {
      await server.stop();
      return work().finally(server.start);
    },
    stop: server.remove,
  };
}

/** Empty. Dropping it forces a checkpoint, so no trial inherits another's unwritten pages. */
export async function createDatabase(): Promise<PrivateDatabase> {
  const { url, drop } = await createServerDatabase();
  const database = await openDatabase({ url, dataDir: '', logger: silentLogger });
  return { ...database, url, stop: () => database.close().then(drop) };
}

/** A plain connection, with none of the driver's time limits. */
export async function connect({ url }: PrivateDatabase): Promise<{ client: pg.Client; stop(): Promise<void> }> {
  const client = new pg.Client(url);
  await client.connect();
  return { client, stop: () => client.end() };
}
