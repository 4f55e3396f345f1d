import { z } from 'zod';

/** Where a trace can be seen, such as `http://localhost:16686/trace/{trace_id}`. `{span_id}` is filled in too. */
export const traceUrlSetting = z
  .string()
  .regex(/^https?:\/\//, 'must start with http:// or https://')
  .includes('{trace_id}', { error: 'must contain {trace_id}' });
