import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { build, type Metafile } from 'esbuild';
import { globSync } from 'tinyglobby';

const ENTRY = 'src/ui/main.tsx';

/** Bundles the browser app. File names hold a hash of their content, so an upgrade never meets a stale cache. */
export async function buildUi(directory: string): Promise<void> {
  const { metafile } = await build({
    entryPoints: [ENTRY],
    outdir: join(directory, 'static'),
    entryNames: '[name]-[hash]',
    publicPath: '/static',
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    loader: { '.woff2': 'file' },
    legalComments: 'none',
    metafile: true,
    logLevel: 'warning',
  });
  const page = await readFile('src/ui/index.html', 'utf8');
  const urlOf = (extension: string): string =>
    `/static/${basename(Object.keys(metafile.outputs).find((path) => path.endsWith(extension)) ?? '')}`;
  await writeFile(
    join(directory, 'index.html'),
    page.replace('main.js', urlOf('.js')).replace('main.css', urlOf('.css')),
  );
  await copyFile('src/ui/icon.svg', join(directory, 'icon.svg'));
  await writeFile(join(directory, 'licenses.txt'), await licensesOf(metafile));
}

/** The bundled packages are not installed with runspan, so their licences have to travel with the bundle. */
async function licensesOf(metafile: Metafile): Promise<string> {
  const roots = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const files = [...new Set(roots)]
    .sort()
    .flatMap((root) => globSync('{,UN}LICENSE*', { cwd: root }).map((file) => join(root, file)));
  const texts = files.map(async (file) => `${file.split('node_modules/').at(-1)}\n\n${await readFile(file, 'utf8')}`);
  return (await Promise.all(texts)).join('\n\n');
}
