import type { Scenario } from '../scenario.js';
import { interleaved, track } from './track.js';

export const SCENARIOS: Record<string, Scenario> = { track, interleaved };
