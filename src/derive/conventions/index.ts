import type { Convention } from './convention.js';
import { dagster } from './dagster.js';

/** In the order they are asked. The `pipeline.*` convention then has a say on every span. */
export const CONVENTIONS: readonly Convention[] = [dagster];
