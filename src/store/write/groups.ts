import type { Fact } from '../../model/fact.js';
import type { Sql, Transaction } from '../database.js';
import { Conflict } from './conflict.js';
import { CopyRows } from './copy-rows.js';
import { encodeChunk } from './fact-chunk.js';

export interface GroupHead {
  id: number;
  factCount: number;
  /** As stored, before compression. */
  factBytes: number;
  underivedCount: number;
  deriveAt: Date | null;
  heardAt: Date;
}

export interface KeyOwner {
  key: string;
  /** Undefined for a sealed run. */
  group: GroupHead | undefined;
}

export interface DerivedGroupRow extends Pick<GroupHead, 'id' | 'factCount' | 'heardAt'> {
  unattachedCount: number;
  unattached: object[];
  hasRuns: boolean;
  ledger: Uint8Array;
}

const HEAD = `id, fact_count AS "factCount", underived_count AS "underivedCount", derive_at AS "deriveAt",
  heard_at AS "heardAt",
  (SELECT coalesce(sum(octet_length(facts)), 0) FROM runspan.fact_chunks WHERE group_id = fact_groups.id) AS "factBytes"`;
const FACTS_PER_CHUNK = 2000;

/** Locks the groups that hold any of these traces and runs. Whoever changes a group or its runs holds its lock. */
export async function lockGroupsOf(
  transaction: Transaction,
  traceIds: string[],
  runIds: string[],
): Promise<KeyOwner[]> {
  const rows = await transaction.query<GroupHead & { key: string; groupId: number | null }>(
    `WITH found AS (
       SELECT replace(trace_id::text, '-', '') AS key, group_id FROM runspan.traces WHERE trace_id = ANY($1::uuid[])
       UNION ALL
       SELECT run_id, group_id FROM runspan.runs WHERE run_id = ANY($2::text[])
     ), locked AS (
       SELECT ${HEAD} FROM runspan.fact_groups WHERE id = ANY(ARRAY(SELECT group_id FROM found)) ORDER BY id FOR UPDATE
     )
     SELECT key, group_id AS "groupId", locked.* FROM found LEFT JOIN locked ON locked.id = found.group_id`,
    [traceIds, runIds],
  );
  return rows.map(({ key, groupId, ...group }) => {
    if (groupId !== null && group.id === null)
      throw new Conflict('a group was merged or deleted while we waited for it');
    return { key, group: groupId === null ? undefined : group };
  });
}

export async function groupsToDerive(sql: Sql, dueBy: Date | 'infinity'): Promise<number[]> {
  const rows = await sql.query<{ id: number }>(
    'SELECT id FROM runspan.fact_groups WHERE derive_at <= $1 ORDER BY derive_at LIMIT 1000',
    [dueBy],
  );
  return rows.map(({ id }) => id);
}

export function lockUnderivedGroup(transaction: Transaction, id: number): Promise<GroupHead[]> {
  return transaction.query(
    `SELECT ${HEAD} FROM runspan.fact_groups WHERE id = $1 AND derive_at IS NOT NULL FOR UPDATE`,
    [id],
  );
}

export interface StoredFacts {
  groupId: number;
  /** For `decodeChunk`. */
  chunks: string[];
  ledger: Uint8Array | null;
}

export async function loadFacts(transaction: Transaction, groupIds: number[]): Promise<StoredFacts[]> {
  const [groups, chunks] = await Promise.all([
    transaction.query<Omit<StoredFacts, 'chunks'>>(
      'SELECT id AS "groupId", ledger FROM runspan.fact_groups WHERE id = ANY($1::bigint[])',
      [groupIds],
    ),
    transaction.query<{ group_id: number; facts: string }>(
      'SELECT group_id, facts FROM runspan.fact_chunks WHERE group_id = ANY($1::bigint[])',
      [groupIds],
    ),
  ]);
  const byId = new Map(groups.map((group): [number, StoredFacts] => [group.groupId, { ...group, chunks: [] }]));
  for (const chunk of chunks) byId.get(chunk.group_id)?.chunks.push(chunk.facts);
  return [...byId.values()];
}

/** Highest first, to be taken from the end. */
export async function newIds(sql: Sql, count: number): Promise<number[]> {
  if (count === 0) return [];
  const [row] = await sql.query<{ ids: number[] }>(
    `SELECT json_agg(nextval('runspan.ids')) AS ids FROM generate_series(1, $1)`,
    [count],
  );
  return row?.ids.reverse() ?? [];
}

/** In the order of their ids, so that two replicas adding the same traces cannot deadlock. */
export function addTraces(transaction: Transaction, groupByTrace: ReadonlyMap<string, number>): Promise<void> {
  const rows = new CopyRows('traces', ['trace_id', 'group_id']);
  for (const traceId of [...groupByTrace.keys()].sort()) rows.row().uuid(traceId).bigint(groupByTrace.get(traceId));
  return rows.send(transaction);
}

/** Facts to add to groups. */
export class NewFacts {
  private readonly rows = new CopyRows('fact_chunks', ['group_id', 'facts']);

  add(groupId: number, facts: readonly Fact[]): this {
    for (let start = 0; start < facts.length; start += FACTS_PER_CHUNK) {
      const chunk = encodeChunk(facts.slice(start, start + FACTS_PER_CHUNK));
      this.rows.row().bigint(groupId).text(chunk);
    }
    return this;
  }

  write(transaction: Transaction): Promise<void> {
    return this.rows.send(transaction);
  }
}

export async function deleteFacts(transaction: Transaction, groupIds: number[]): Promise<void> {
  if (groupIds.length > 0)
    await transaction.query('DELETE FROM runspan.fact_chunks WHERE group_id = ANY($1::bigint[])', [groupIds]);
}

export async function mergeGroups(transaction: Transaction, into: number, others: number[]): Promise<void> {
  for (const table of ['traces', 'fact_chunks', 'runs', 'anchors']) {
    await transaction.query(`UPDATE runspan.${table} SET group_id = $1 WHERE group_id = ANY($2::bigint[])`, [
      into,
      others,
    ]);
  }
  await transaction.query('DELETE FROM runspan.fact_groups WHERE id = ANY($1::bigint[])', [others]);
}

export async function saveDerivedGroups(transaction: Transaction, groups: readonly DerivedGroupRow[]): Promise<void> {
  if (groups.length === 0) return;
  await transaction.query(
    `INSERT INTO runspan.fact_groups (id, fact_count, heard_at, unattached_count, unattached, has_runs, ledger, underived_count)
     SELECT id, facts, to_timestamp(heard / 1000), loose, unattached, has_runs, decode(ledger, 'base64'), 0
     FROM unnest($1::bigint[], $2::int[], $3::float8[], $4::int[], $5::jsonb[], $6::boolean[], $7::text[])
       AS given (id, facts, heard, loose, unattached, has_runs, ledger)
     ON CONFLICT (id) DO UPDATE SET fact_count = excluded.fact_count, heard_at = excluded.heard_at,
       unattached_count = excluded.unattached_count, unattached = excluded.unattached, has_runs = excluded.has_runs,
       ledger = excluded.ledger, underived_count = 0, derive_at = NULL`,
    [
      groups.map(({ id }) => id),
      groups.map(({ factCount }) => factCount),
      groups.map(({ heardAt }) => heardAt.getTime()),
      groups.map(({ unattachedCount }) => unattachedCount),
      groups.map(({ unattached }) => (unattached.length > 0 ? JSON.stringify(unattached) : null)),
      groups.map(({ hasRuns }) => hasRuns),
      groups.map(({ ledger }) => Buffer.from(ledger).toString('base64')),
    ],
  );
}

export async function saveUnderivedGroups(sql: Sql, groups: readonly GroupHead[]): Promise<void> {
  if (groups.length === 0) return;
  await sql.query(
    `UPDATE runspan.fact_groups SET fact_count = "factCount", underived_count = "underivedCount", derive_at = "deriveAt",
       heard_at = "heardAt"
     FROM json_to_recordset($1)
       AS given (id bigint, "factCount" int, "underivedCount" int, "deriveAt" timestamptz, "heardAt" timestamptz)
     WHERE fact_groups.id = given.id`,
    [JSON.stringify(groups)],
  );
}

export async function postponeGroup(sql: Sql, id: number, until: Date): Promise<void> {
  await sql.query('UPDATE runspan.fact_groups SET derive_at = $2 WHERE id = $1 AND derive_at IS NOT NULL', [id, until]);
}
