/** Fills in the `trace_url` setting. Null without a setting or a trace. */
export function traceUrl(template: string | undefined, traceId: string | null, spanId?: string | null): string | null {
  if (!template || !traceId) return null;
  return template.replaceAll('{trace_id}', traceId).replaceAll('{span_id}', spanId ?? '');
}
