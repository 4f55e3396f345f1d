import { rm } from 'node:fs/promises';
import { build } from 'esbuild';
import { globSync } from 'tinyglobby';
import { buildUi } from './build-ui.js';

await rm('dist', { recursive: true, force: true });
await Promise.all([
  build({
    entryPoints: globSync(['cmd/*.ts', 'src/**/*.ts'], { ignore: ['src/ui/**', '**/*.d.ts'] }),
    outbase: '.',
    outdir: 'dist',
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'warning',
  }),
  buildUi('dist/ui'),
]);
