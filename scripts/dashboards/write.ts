import { writeFile } from 'node:fs/promises';
import { DASHBOARDS } from './all.js';

for (const [path, dashboard] of DASHBOARDS) await writeFile(path, JSON.stringify(dashboard, null, 2));
