import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';

export interface Shape {
  id: string;
  /** The id of the shape drawn around this one. */
  container?: string;
  width: number;
}

export interface Arrow {
  from: string;
  to: string;
}

export interface Size {
  width: number;
  height: number;
}

export interface Box extends Point, Size {
  isContainer: boolean;
}

export interface Drawing extends Size {
  /** Containers come before what they hold. */
  boxes: Map<string, Box>;
  routes: (Arrow & { points: Point[] })[];
}

const NODE_HEIGHT = 46;
const PADDING = 10;
const CONTAINER_TITLE = 30;

interface Level extends Size {
  children: { id: string; box: Box; inside: Level | undefined }[];
  bends: Map<Arrow, Point[]>;
}

/** Left to right. dagre cannot draw an arrow to a container, so each container's inside is laid out on its own. */
export function draw(shapes: Shape[], arrows: Arrow[]): Drawing {
  const top = layOutLevel(undefined, shapes, arrows);
  const boxes = new Map<string, Box>();
  const bends = new Map<Arrow, Point[]>();
  const place = (level: Level, origin: Point): void => {
    const move = ({ x, y }: Point): Point => ({ x: x + origin.x, y: y + origin.y });
    for (const [arrow, points] of level.bends) bends.set(arrow, points.map(move));
    for (const { id, box, inside } of level.children) {
      boxes.set(id, { ...box, ...move(box) });
      if (inside) place(inside, move({ x: box.x + PADDING, y: box.y + CONTAINER_TITLE }));
    }
  };
  place(top, { x: 0, y: 0 });
  const routes = arrows.flatMap((arrow) => {
    const [from, to] = [boxes.get(arrow.from), boxes.get(arrow.to)];
    if (!from || !to) return [];
    const start = { x: from.x + from.width, y: from.y + from.height / 2 };
    return { ...arrow, points: [start, ...(bends.get(arrow) ?? []), { x: to.x, y: to.y + to.height / 2 }] };
  });
  return { width: top.width, height: top.height, boxes, routes };
}

function layOutLevel(container: string | undefined, shapes: Shape[], arrows: Arrow[]): Level {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: 'LR', nodesep: 14, edgesep: 10, ranksep: 52 });
  const members = shapes
    .filter((shape) => shape.container === container)
    .map(({ id, width }) => {
      const inside = shapes.some((shape) => shape.container === id) ? layOutLevel(id, shapes, arrows) : undefined;
      const label: NodeLabel = inside
        ? { width: Math.max(width, inside.width + 2 * PADDING), height: inside.height + CONTAINER_TITLE + PADDING }
        : { width, height: NODE_HEIGHT };
      return { id, inside, label };
    });
  // dagre keeps ids as keys of plain objects, so it is given positions and never a sender's names.
  const keys = new Map(members.map(({ id }, index) => [id, `n${index}`]));
  for (const [index, { label }] of members.entries()) graph.setNode(`n${index}`, label);

  const containers = new Map(shapes.map((shape) => [shape.id, shape.container]));
  const keyAround = (id: string | undefined): string | undefined =>
    id === undefined ? undefined : (keys.get(id) ?? keyAround(containers.get(id)));
  const edges = new Map<Arrow, EdgeLabel>();
  for (const arrow of arrows) {
    const [from, to] = [keyAround(arrow.from), keyAround(arrow.to)];
    if (!from || !to || from === to) continue;
    if (!graph.hasEdge(from, to)) graph.setEdge(from, to, {});
    edges.set(arrow, graph.edge(from, to));
  }
  layout(graph);

  // Boxes in one column take the width of its widest, so that no arrow starts behind a neighbour.
  const children = members.map(({ id, inside, label: { x = 0, y = 0, height } }) => {
    const width = Math.max(...members.flatMap(({ label }) => (label.x === x ? label.width : [])));
    return {
      id,
      inside,
      box: { x: x - width / 2, y: y - height / 2, width, height, isContainer: inside !== undefined },
    };
  });
  // Our arrows end in the middles of the boxes' sides, and one between neighbouring columns needs no bend.
  const bends = new Map(
    [...edges].map(([arrow, { points = [] }]) => [arrow, points.length > 3 ? points.slice(1, -1) : []]),
  );
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, children, bends };
}
