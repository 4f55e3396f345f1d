import { useMemo, useState } from 'react';
import { useParams } from '../data/url.js';
import { isFailure } from './fold.js';
import { type Branch, listRows, type Row, startsOpen, type Tree, withAncestors } from './tree.js';

const SUBSETS = new Map<string, (branch: Branch) => boolean>([
  ['problems', ({ node }) => isFailure(node) || node.status === 'WARN' || node.attempts > 1],
  ['critical', ({ isCritical }) => isCritical],
  ['running', ({ node }) => node.status === 'RUNNING'],
]);

interface Rows {
  rows: Row[];
  setOpen(branch: Branch, isOpen: boolean): void;
}

/** The rows to show, given what the user has opened, closed, selected and searched for. */
export function useRows(tree: Tree, selected: Branch | undefined): Rows {
  const { find = '', only = '' } = useParams();
  const [opened, setOpened] = useState<ReadonlyMap<string, boolean>>(new Map());
  const [revealed, setRevealed] = useState<string>();
  if (selected?.node.id !== revealed) {
    setRevealed(selected?.node.id);
    const closed = [...withAncestors(selected?.parent ? [selected.parent] : [])].filter(
      (branch) => !(opened.get(branch.node.id) ?? startsOpen(branch)),
    );
    if (closed.length > 0) setOpened(new Map([...opened, ...closed.map(({ node }) => [node.id, true] as const)]));
  }
  const rows = useMemo(() => {
    const isWanted = SUBSETS.get(only);
    if (!find && !isWanted) return listRows(tree, (branch) => opened.get(branch.node.id) ?? startsOpen(branch));
    const matches = [...tree.byId.values()].filter(
      (branch) => (isWanted?.(branch) ?? true) && branch.node.name.toLowerCase().includes(find.toLowerCase()),
    );
    return listRows(tree, (branch) => opened.get(branch.node.id) ?? true, withAncestors(matches));
  }, [tree, opened, find, only]);
  return { rows, setOpen: ({ node }, isOpen) => setOpened(new Map(opened).set(node.id, isOpen)) };
}
