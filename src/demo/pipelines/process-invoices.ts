import { SEVERITY } from '../../model/telemetry.js';
import { programRun } from '../program-run.js';
import { dueAt, HOUR, type Item, MINUTE, type Schedule, SECOND, type Slot } from '../schedule.js';
import type { Task } from '../task.js';

/**
 * Takes each invoice through three stages. A few fail on the way, and a few wait for approval. Now and then the
 * process is killed, which leaves runspan to infer that the run is lost.
 */
export const processInvoices: Schedule = {
  name: 'process_invoices',
  every: 4 * HOUR,
  offset: 10 * MINUTE,
  holdBack: 5 * MINUTE,
  run({ start, index, chance }: Slot): Item[] {
    const ids = Array.from({ length: chance.count(40) }, (_, serial) => `INV-${index}-${100 + serial}`);
    const unreadable = ids.filter(() => chance.happens(0.04));
    const readable = ids.filter((id) => !unreadable.includes(id));
    const held = readable.filter(() => chance.happens(0.05));
    const posted = readable.filter((id) => !held.includes(id));
    const tasks: Task[] = [
      {
        name: 'receive',
        seconds: chance.around(15),
        attributes: { 'pipeline.rows_read': ids.length },
        records: [{ ids, status: 'SUCCESS', attributes: { 'pipeline.metadata.channel': 'email' } }],
      },
      {
        name: 'extract_text',
        after: ['receive'],
        seconds: chance.around(ids.length * 2.5),
        attributes: { 'pipeline.stats.unreadable': unreadable.length },
        logs: unreadable.map((id) => [SEVERITY.warn, `${id} is encrypted, so no text was extracted`]),
        records: [
          { ids: readable, status: 'SUCCESS', attributes: { 'pipeline.metadata.engine': 'tesseract' } },
          { ids: unreadable, status: 'FAILED', attributes: { 'pipeline.metadata.reason': 'The PDF is encrypted' } },
        ],
      },
      {
        name: 'post_to_ledger',
        after: ['extract_text'],
        seconds: chance.around(22),
        asset: { name: 'finance/invoices', rows: posted.length, inputs: ['mailbox/invoices', 'raw/products'] },
        records: [
          { ids: posted, status: 'SUCCESS', attributes: { 'pipeline.metadata.ledger': 'payables' } },
          { ids: held, status: 'PENDING', attributes: { 'pipeline.metadata.reason': 'Waiting for approval' } },
        ],
      },
    ];
    const program = { name: 'process_invoices', environment: 'production', tasks };
    if (index % 9 !== 0) return programRun(program, start, chance);
    const killedAt = start + 40 * SECOND;
    const attributes = { 'pipeline.heartbeat_interval': 10 };
    return programRun({ ...program, attributes }, start, chance).filter((item) => dueAt(item) < killedAt);
  },
};
