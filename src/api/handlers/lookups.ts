import { readAssets, readIncrementalState } from '../../store/read/assets.js';
import { findProcessingRun } from '../../store/read/processed.js';
import type { Handlers } from '../context.js';
import { requireSettled } from '../settle.js';

export const lookupHandlers = {
  async '/processed'(query, context) {
    await requireSettled(context);
    const run = await findProcessingRun(context.database, query);
    return { processed: run !== undefined, run: run ?? null };
  },

  async '/watermark'({ asset, environment }, context) {
    await requireSettled(context);
    const [state] = await readIncrementalState(context.database, [asset], environment);
    if (state) return { watermark: state.last_watermark_value, state, other_environments: [] };
    const known = (await readAssets(context.database, [asset])).map((found) => found.environment ?? '');
    return { watermark: null, state: null, other_environments: known.filter((other) => other !== environment) };
  },
} satisfies Partial<Handlers>;
