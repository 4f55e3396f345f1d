/** `Map.groupBy`, which Node 20 lacks, with a choice of what to keep of each item. */
export function groupBy<Item, Key, Value>(
  items: Iterable<Item>,
  keyOf: (item: Item) => Key,
  pick: (item: Item) => Value,
): Map<Key, Value[]> {
  const groups = new Map<Key, Value[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(pick(item));
    else groups.set(key, [pick(item)]);
  }
  return groups;
}

/** The starts and everything within `depth` hops of them, nearest first. */
export function reachable<Node>(
  starts: readonly Node[],
  next: (node: Node) => readonly Node[] | undefined,
  depth: number = Number.POSITIVE_INFINITY,
): Node[] {
  const hops = new Map(starts.map((node) => [node, 0]));
  for (const [node, distance] of hops) {
    if (distance >= depth) break;
    for (const following of next(node) ?? []) if (!hops.has(following)) hops.set(following, distance + 1);
  }
  return [...hops.keys()];
}
