import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { times } from './traffic.js';

const COLUMNS = 20;

/** Writes the artifacts of a new `dbt build`, in which each model has a test and reads the model before it. */
export function writeDbtTarget(folder: string, models: number): void {
  const now = new Date().toISOString();
  const metadata = { dbt_version: '1.10.0', generated_at: now, invocation_id: randomUUID(), project_name: 'bench' };
  const columns = times(COLUMNS, (index) => `column_${index}`);
  const nodes = times(models, (index) => {
    const id = `model.bench.table_${index}`;
    const model = {
      name: `table_${index}`,
      schema: 'marts',
      columns: Object.fromEntries(columns.map((name) => [name, { name, description: `What ${name} holds` }])),
      compiled_code: `select ${columns.join(', ')} from marts.table_${index - 1}`,
      depends_on: { nodes: index > 0 ? [`model.bench.table_${index - 1}`] : [] },
    };
    const test = { name: `unique_${index}`, attached_node: id, depends_on: { nodes: [id] } };
    return [
      { id, status: 'success', node: model },
      { id: `test.bench.unique_${index}`, status: 'pass', node: test },
    ];
  }).flat();
  const timing = [{ name: 'execute', started_at: now, completed_at: now }];
  const manifest = { metadata, nodes: Object.fromEntries(nodes.map(({ id, node }) => [id, node])), sources: {} };
  const results = nodes.map(({ id, status }) => ({ unique_id: id, status, timing }));
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(manifest));
  writeFileSync(join(folder, 'run_results.json'), JSON.stringify({ metadata, results, args: { which: 'build' } }));
}
