import { type ReactNode, useMemo, useState } from 'react';
import { Link } from 'wouter';
import type { Asset } from '../../contract/assets.js';
import type { Graph, GraphNode } from '../../contract/lineage.js';
import { parseNodeId } from '../../contract/node-id.js';
import { formatCount } from '../../lib/format.js';
import { useApi } from '../data/api.js';
import { assetHref, hereWith, setParams, useParams } from '../data/url.js';
import { type GraphItem, GraphView } from '../graph/graph-view.js';
import { KINDS } from '../incidents/parts.js';
import { ChoiceFilter } from '../parts/filters.js';
import { Loaded } from '../parts/loaded.js';
import { Card, Empty } from '../parts/page.js';
import { type AnyStatus, StatusIcon } from '../parts/status.js';
import { formatScore } from '../parts/values.js';
import { type Exploration, explore, SIDES, type Side } from './explore.js';

const USUAL_DEPTH = 2;
const USUAL_COLUMN_DEPTH = 10;
const DEPTHS: [string, string][] = [
  ['1', '1 step each way'],
  ['3', '3 steps each way'],
  ['all', 'All the way'],
];
const LISTS: Record<Side, string> = { upstream: 'Reads', downstream: 'Read by' };
const LISTED_AT_FIRST = 200;

const describeDepth = (steps: number | string): string => `${steps} steps each way`;

/** The URL's `expand` has a line for each side that was opened by hand: `upstream asset:orders`. */
function expansionsIn(text: string | undefined): string[] {
  return text?.split('\n').filter(Boolean) ?? [];
}

function idIn(expansion: string): string {
  return expansion.slice(expansion.indexOf(' ') + 1);
}

/** A green tick needs more than a load that succeeded. */
function stateOf({ incident_kinds: kinds = [], status, quality_score }: GraphNode): AnyStatus | null {
  if (status === 'FAILED' || status === 'LOST') return status;
  if (kinds.length > 0) return kinds.some((kind) => KINDS[kind][1] === 'bad') ? 'FAIL' : 'WARN';
  return (quality_score ?? 100) < 100 ? 'WARN' : status;
}

function describe({ kind, incident_kinds = [], pipeline, quality_score: score, column_name, name }: GraphNode): string {
  const flaw = score !== null && score < 100 && `quality ${formatScore(score)}`;
  const place = column_name === undefined ? (pipeline ?? (kind === 'source' && 'Source')) : name;
  return [...incident_kinds.map((each) => KINDS[each][0]), place, flaw].filter(Boolean).join(' · ');
}

function countOf(node: GraphNode, side: Side): number {
  return (side === 'upstream' ? node.inputs : node.readers) ?? 0;
}

export function Lineage({ asset: { asset, environment } }: { asset: Asset }): ReactNode {
  const { column, node, expand, depth: chosenDepth } = useParams();
  const usualDepth = column === undefined ? USUAL_DEPTH : USUAL_COLUMN_DEPTH;
  const depth = chosenDepth === 'all' ? undefined : Number(chosenDepth ?? usualDepth);
  const around = [...expansionsIn(expand).map(idIn), node ?? ''].flatMap((id) =>
    id.startsWith('asset:') ? (parseNodeId(id)?.name ?? []) : [],
  );
  const lineage = useApi(
    '/assets/:asset/lineage',
    { asset, environment: environment ?? '', column, depth, around: [...new Set(around)] },
    undefined,
    { keepsPrevious: true },
  );
  const actions = (
    <>
      {column !== undefined && (
        <Link className="button" href={hereWith({ column: null, node: null, expand: null })}>
          Back to assets
        </Link>
      )}
      <ChoiceFilter
        param="depth"
        label="Depth"
        any={describeDepth(usualDepth)}
        choices={DEPTHS}
        describe={describeDepth}
      />
    </>
  );
  return (
    <div id="lineage">
      <Card title={column === undefined ? 'Lineage' : `Lineage of the column ${column}`} actions={actions}>
        <Loaded query={lineage}>
          {(graph) =>
            graph.edges.length > 0 ? (
              <Explorer graph={graph} depth={depth ?? Infinity} environment={environment} />
            ) : (
              <Empty>
                Nothing is known to feed or read this. Senders say so with <code>pipeline.inputs</code>, or through
                OpenLineage.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </div>
  );
}

interface ExplorerProps {
  graph: Graph;
  depth: number;
  environment: string | null;
}

function Explorer({ graph, depth, environment }: ExplorerProps): ReactNode {
  const { node: chosen, expand } = useParams();
  const { view, items, arrows } = useMemo(() => {
    const expansions = new Set(expansionsIn(expand));
    const pinned = new Set([chosen, ...[...expansions].map(idIn)]);
    const view = explore(graph, {
      depth,
      isExpanded: ({ id }, side) => expansions.has(`${side} ${id}`),
      isPinned: ({ id }) => pinned.has(id),
    });
    return { view, ...drawingOf(graph, view) };
  }, [graph, depth, expand, chosen]);
  const selected = graph.nodes.find(({ id }) => id === chosen) ?? view.shown[0];
  if (!selected) return null;
  const focus = view.shown.includes(selected) ? selected.id : (graph.focus ?? '');
  return (
    <>
      <GraphView label="Lineage" items={items} arrows={arrows} selected={selected.id} focus={focus} />
      <section className="neighbours" aria-label="The selection" tabIndex={-1}>
        <p className="actions">
          <strong>{selected.column_name ?? selected.name}</strong>
          <span className="muted">{describe(selected)}</span>
          {selected.kind === 'asset' && selected.id !== graph.focus && (
            <Link href={assetHref(selected.name, environment, { column: selected.column_name })}>Open its page</Link>
          )}
        </p>
        {SIDES.map((side) => (
          <Neighbours key={side} node={selected} side={side} view={view} />
        ))}
      </section>
    </>
  );
}

function drawingOf({ edges }: Graph, view: Exploration): { items: GraphItem[]; arrows: Graph['edges'] } {
  const ids = new Set(view.shown.map(({ id }) => id));
  const nodes = view.shown.map((node): GraphItem => {
    const closed = SIDES.flatMap((side) => {
      const known = view.neighbours(node.id, side);
      const hidden = Math.max(countOf(node, side), known.length) - known.filter(({ id }) => ids.has(id)).length;
      return hidden > 0 && !view.isOpen(node.id, side)
        ? `+${formatCount(hidden)} ${side === 'upstream' ? 'in' : 'out'}`
        : [];
    });
    return {
      id: node.id,
      status: stateOf(node),
      title: node.column_name ?? node.name,
      subtitle: [describe(node), ...closed].filter(Boolean).join(' · '),
      href: () => hereWith({ node: node.id }),
    };
  });
  const folds = view.folds.map(({ of, side, count }) => {
    const id = `${side} ${of}`;
    const item = { id, status: null, title: `${formatCount(count)} more`, subtitle: 'List them', isStack: true };
    return {
      item: { ...item, href: () => hereWith({ node: of }) },
      arrow: side === 'upstream' ? { from: id, to: of } : { from: of, to: id },
    };
  });
  return {
    items: [...nodes, ...folds.map(({ item }) => item)],
    arrows: [...edges.filter(({ from, to }) => ids.has(from) && ids.has(to)), ...folds.map(({ arrow }) => arrow)],
  };
}

function Neighbours({ node, side, view }: { node: GraphNode; side: Side; view: Exploration }): ReactNode {
  const expansions = expansionsIn(useParams().expand);
  const [showsAll, setShowsAll] = useState(false);
  const all = view.neighbours(node.id, side);
  const own = `${side} ${node.id}`;
  const isExpanded = expansions.includes(own);
  const isOpen = view.isOpen(node.id, side);
  const toggled = (isExpanded ? expansions.filter((line) => line !== own) : [...expansions, own]).join('\n') || null;
  return (
    <div>
      <p className="actions">
        <span className="muted">{`${LISTS[side]} ${formatCount(Math.max(all.length, countOf(node, side)))}`}</span>
        {all.length > 0 && (isExpanded || !isOpen) && (
          <button type="button" className="button" onClick={() => setParams({ expand: toggled })}>
            {isExpanded ? 'Collapse' : 'Expand'} {side}
          </button>
        )}
      </p>
      <ul aria-label={LISTS[side]}>
        {(showsAll ? all : all.slice(0, LISTED_AT_FIRST)).map((next) => {
          const state = stateOf(next);
          return (
            <li key={next.id}>
              {state && <StatusIcon status={state} />}{' '}
              <Link href={hereWith({ node: next.id, ...(!isOpen && { expand: toggled }) })} onClick={keepFocus}>
                {next.column_name ?? next.name}
              </Link>{' '}
              <span className="muted">{describe(next)}</span>
            </li>
          );
        })}
      </ul>
      {!showsAll && all.length > LISTED_AT_FIRST && (
        <button type="button" className="button" onClick={() => setShowsAll(true)}>
          List all {formatCount(all.length)}
        </button>
      )}
    </div>
  );
}

/** The link is about to leave the list, and the keyboard would lose its place. */
function keepFocus(): void {
  document.querySelector<HTMLElement>('.neighbours')?.focus({ preventScroll: true });
}
