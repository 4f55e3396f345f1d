import { SEVERITY } from '../../model/telemetry.js';
import { sha256 } from '../chance.js';
import { programRun } from '../program-run.js';
import { HOUR, type Item, MINUTE, type Schedule, type Slot } from '../schedule.js';
import { check, type Task } from '../task.js';

/** Loads a supplier's file. Every third one repeats the file before it, and is skipped. */
export const importCatalog: Schedule = {
  name: 'import_catalog',
  every: 6 * HOUR,
  offset: 50 * MINUTE,
  holdBack: 2 * MINUTE,
  run({ start, index, chance }: Slot): Item[] {
    const isDuplicate = index % 3 === 0;
    const checksum = { 'pipeline.input_checksum': sha256(`catalog/${isDuplicate ? index - 1 : index}`).slice(0, 32) };
    const program = { name: 'import_catalog', environment: 'production' };
    if (isDuplicate) {
      return programRun(
        { ...program, attributes: { ...checksum, 'pipeline.status': 'SKIPPED' }, tasks: [] },
        start,
        chance,
      );
    }
    const rows = 31_000 + chance.count(900);
    const asset = {
      name: 'raw/products',
      rows,
      inputs: ['sftp/catalog.csv'],
      attributes: {
        'pipeline.target_table': 'raw.products',
        'pipeline.load_strategy': 'full',
        'pipeline.load_mode': 'replace',
      },
      checks: [check('sku_is_unique'), check('image_is_present', '214 products have no image', 'WARN')],
    };
    const tasks: Task[] = [
      { name: 'download', seconds: chance.around(8), logs: [[SEVERITY.info, 'Fetched catalog.csv']] },
      { name: 'parse', after: ['download'], seconds: chance.around(13), attributes: { 'pipeline.rows_read': rows } },
      { name: 'replace', after: ['parse'], seconds: chance.around(19), asset },
    ];
    return programRun({ ...program, attributes: checksum, tasks }, start, chance);
  },
};
