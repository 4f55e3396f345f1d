import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';

const prose = (file) => readFileSync(file, 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '');

/** As GitHub makes them from headings. */
const anchors = (file) =>
  [...prose(file).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

test('every relative link in the Markdown files leads to a file, and to a heading if it names one', () => {
  const links = globSync(['*.md', 'docs/**/*.md', '{examples,deploy,bench}/{,*/}*.md']).flatMap((file) =>
    [...prose(file).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => ({ file, link })),
  );
  const broken = links.filter(({ file, link }) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(file), path) : file;
    return !existsSync(target) || (anchor && !anchors(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});
