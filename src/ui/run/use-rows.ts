import { useMemo, useState } from 'react';
import { useParams } from '../data/url.js';
import { type Branch, listRows, type Row, startsOpen, type Tree, withAncestors } from './tree.js';

interface Rows {
  rows: Row[];
  setOpen(branch: Branch, isOpen: boolean): void;
}

/** The rows to show, given what the user has opened, closed, selected and searched for. */
export function useRows(tree: Tree, selected: Branch | undefined): Rows {
  const sought = useParams().find?.toLowerCase();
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
    if (!sought) return listRows(tree, (branch) => opened.get(branch.node.id) ?? startsOpen(branch));
    const matches = [...tree.byId.values()].filter(({ node }) => node.name.toLowerCase().includes(sought));
    return listRows(tree, (branch) => opened.get(branch.node.id) ?? true, withAncestors(matches));
  }, [tree, opened, sought]);
  return { rows, setOpen: ({ node }, isOpen) => setOpened(new Map(opened).set(node.id, isOpen)) };
}
