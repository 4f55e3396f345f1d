import type { Asset } from '../../contract/assets.js';
import { Ambiguous, NotFound } from '../../contract/errors.js';
import type { Graph, LineageQuery } from '../../contract/lineage.js';
import { compareText } from '../../lib/collections.js';
import type { Sql } from '../../store/database.js';
import {
  type AssetKey,
  findAssets,
  findSources,
  listAssets,
  listLoads,
  readAssets,
  readIncrementalState,
  readLatestChecks,
  readQualityNodes,
  type StoredAsset,
} from '../../store/read/assets.js';
import { readColumnLineage, readColumns } from '../../store/read/columns.js';
import { type Flow, guessRelatives, Lineage, readFlows, readFlowsAround } from '../../store/read/lineage.js';
import { readPartitionLoads } from '../../store/read/partitions.js';
import { readSchemaVersions } from '../../store/read/schemas.js';
import { toDatasetRuns } from '../analysis/datasets.js';
import { assetGraph, columnGraph, findRelatives, withIncidents } from '../analysis/lineage.js';
import { partitionGrid } from '../analysis/partitions.js';
import { schemaChanges } from '../analysis/schema-history.js';
import type { ApiContext, Handlers } from '../context.js';
import { filtersByLabel, hasLabels } from '../labels.js';

/** Beyond these, reading a whole lineage at once is quicker than following it. */
const MOST_STEPS = 12;
const MOST_LOOKED_UP = 1500;

/** The one among `found`, which are all that `name` could mean. */
export function theOne<Found extends Pick<Asset, 'asset' | 'environment'>>(
  name: string,
  found: readonly Found[],
): Found {
  const environments = [...new Set(found.map(({ environment }) => environment ?? ''))];
  if (environments.length > 1) {
    const listed = environments.map((environment) => `"${environment}"`).join(', ');
    throw new Ambiguous(`asset "${name}" is in several environments: ${listed}; name one`, environments);
  }
  const assets = [...new Set(found.map(({ asset }) => asset))];
  if (assets.length > 1) {
    const listed = assets.map((asset) => `"${asset}"`).join(', ');
    throw new Ambiguous(`"${name}" is an alias of several assets: ${listed}; name one`, assets);
  }
  if (!found[0]) throw new NotFound(`no asset "${name}"`);
  return found[0];
}

async function findAsset(
  database: Sql,
  request: { asset: string; environment?: string },
): Promise<[StoredAsset, AssetKey]> {
  const asset = theOne(request.asset, await findAssets(database, request.asset, request.environment));
  return [asset, { name: asset.asset, environment: asset.environment ?? '' }];
}

/** A source that no run writes is known only from what reads it. */
async function findAssetOrSource(database: Sql, request: { asset: string; environment?: string }): Promise<AssetKey> {
  const written = await findAssets(database, request.asset, request.environment);
  const found = written.length > 0 ? written : await findSources(database, request.asset, request.environment);
  const { asset, environment } = theOne<Pick<Asset, 'asset' | 'environment'>>(request.asset, found);
  return { name: asset, environment: environment ?? '' };
}

export function assetId({ asset, environment }: Pick<Asset, 'asset' | 'environment'>): string {
  return `${environment ?? ''}\0${asset}`;
}

async function loadStaleness(
  context: ApiContext,
  assets: readonly StoredAsset[],
): Promise<(asset: StoredAsset) => Asset> {
  const states = await context.assetRules(assets.map(({ asset }) => asset));
  const rules = new Map(states.map((rule) => [assetId(rule), rule]));
  return (asset) => ({
    ...asset,
    stale: rules.get(assetId(asset))?.isStale ?? false,
    rule: rules.get(assetId(asset))?.rule ?? null,
  });
}

export const assetHandlers = {
  async '/assets'(query, context) {
    const labelled = filtersByLabel(query) ? await context.directory.assets() : undefined;
    const among = labelled?.filter((asset) => hasLabels(asset, query));
    const { rows, next_cursor } = await listAssets(context.database, query, among);
    return { assets: rows.map(await loadStaleness(context, rows)), next_cursor };
  },

  async '/assets/:asset'(request, context) {
    const { database } = context;
    const [asset, key] = await findAsset(database, request);
    const [withStaleness, [incremental = null], checks] = await Promise.all([
      loadStaleness(context, [asset]),
      readIncrementalState(database, [key.name], key.environment),
      readLatestChecks(database, key),
    ]);
    return { asset: withStaleness(asset), incremental, checks };
  },

  async '/assets/:asset/history'(request, { database }) {
    const [, key] = await findAsset(database, request);
    const { rows, next_cursor } = await listLoads(database, key, request);
    const qualities = await readQualityNodes(
      database,
      key,
      rows.map((load) => load.run_id),
    );
    // A run may have checked partitions whose loads are on another page.
    const loads = toDatasetRuns([...rows, ...qualities]).slice(0, rows.length);
    return {
      loads: loads.map((load, index) => ({ ...load, loaded_at: rows[index]?.finished_at ?? null })),
      next_cursor,
    };
  },

  async '/assets/:asset/columns'(request, { database }) {
    const key = await findAssetOrSource(database, request);
    return { asset: key.name, columns: await readColumns(database, key) };
  },

  async '/assets/:asset/schema-history'(request, { database }) {
    const versions = await readSchemaVersions(database, await findAssetOrSource(database, request));
    return { since: versions[0]?.first_at ?? null, changes: schemaChanges(versions) };
  },

  async '/assets/:asset/partitions'(request, { database }) {
    const [, key] = await findAsset(database, request);
    return partitionGrid(await readPartitionLoads(database, key));
  },

  async '/assets/:asset/lineage'(request, context) {
    const { database } = context;
    const focus = await findAssetOrSource(database, request);
    const [graph, open] = await Promise.all([
      request.column === undefined
        ? assetLineage(database, focus, request)
        : columnLineage(database, focus, request.column, request),
      context.openIncidents({ environment: focus.environment }),
    ]);
    return withIncidents(
      graph,
      open.map(([incident]) => incident),
    );
  },
} satisfies Partial<Handlers>;

/** Enough of the lineage to hold the relatives that are asked for, and all that touches them. */
async function readNearby(database: Sql, focus: AssetKey, query: LineageQuery): Promise<Lineage> {
  const [flows, read] = [new Map<string, Flow>(), new Set<string>()];
  const guessed = await guessRelatives(
    database,
    focus.environment,
    focus.name,
    Math.min(query.depth ?? MOST_STEPS, MOST_STEPS),
  );
  let unread = [...guessed, ...(query.around ?? [])];
  for (let step = 0; step < MOST_STEPS && read.size + unread.length <= MOST_LOOKED_UP; step++) {
    for (const flow of await readFlowsAround(database, focus.environment, unread))
      flows.set(`${flow.to}\0${flow.from}`, flow);
    for (const name of unread) read.add(name);
    const inOrder = [...flows].sort(([a], [b]) => compareText(a, b)).map(([, flow]) => flow);
    const lineage = new Lineage(inOrder, []);
    unread = findRelatives(focus, lineage, query).names.filter((name) => !read.has(name));
    if (unread.length === 0) return lineage;
  }
  return new Lineage(await readFlows(database, focus.environment), []);
}

async function assetLineage(database: Sql, focus: AssetKey, query: LineageQuery): Promise<Graph> {
  const lineage = await readNearby(database, focus, query);
  const relatives = findRelatives(focus, lineage, query);
  const graph = assetGraph(focus.name, relatives, await readAssets(database, relatives.names, focus.environment));
  for (const node of graph.nodes) {
    node.inputs = lineage.upstreamOf([node.name], focus.environment, 1).length;
    node.readers = lineage.downstreamOf([node.name], focus.environment, 1).length;
  }
  return graph;
}

async function columnLineage(database: Sql, asset: AssetKey, column: string, query: LineageQuery): Promise<Graph> {
  const columns = await readColumns(database, asset);
  const found = columns.find(({ column_name }) => column_name.toLowerCase() === column.toLowerCase());
  if (!found) throw new NotFound(`no column "${column}" is known of asset "${asset.name}"`);
  const edges = await readColumnLineage(database, asset, found.column_name, query.depth);
  const names = [asset.name, ...edges.flatMap(({ from, to }) => [from.asset, to.asset])];
  const assets = await readAssets(database, [...new Set(names)], asset.environment);
  return columnGraph({ asset: asset.name, column_name: found.column_name }, edges, assets, query);
}
