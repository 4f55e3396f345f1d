-- The documented relations, and the private view they share.

CREATE VIEW runspan.pipeline_runs AS
SELECT run_id, source_run_id, pipeline, nullif(environment, '') AS environment, source, status, status_source,
  status_reason, started_at, finished_at,
  CASE WHEN finished_at >= started_at THEN extract(epoch FROM finished_at - started_at)::float8 END AS total_duration,
  total_steps, total_datasets, total_rows::bigint, stats::jsonb, error, input_checksum, triggered_by, trace_id,
  (detail ->> 'progressDone')::float8 AS progress_done, (detail ->> 'progressTotal')::float8 AS progress_total,
  (detail -> 'attributes')::jsonb AS attributes, (detail -> 'exception')::jsonb AS exception
FROM runspan.runs;

-- Once a run has ended, what it never began was skipped, and what it never finished has no outcome of its own.
CREATE VIEW runspan.run_nodes AS
SELECT r.run_id, r.pipeline, r.environment AS run_environment, n.run, n.kind, n.name, n.step, n.asset, n.environment,
  CASE
    WHEN r.status IN ('PENDING', 'RUNNING') OR n.status NOT IN ('PENDING', 'RUNNING') THEN n.status
    WHEN n.status = 'PENDING' THEN 'SKIPPED'
    WHEN r.status IN ('LOST', 'CANCELLED') THEN r.status
    ELSE 'UNKNOWN'
  END AS status,
  CASE
    WHEN n.inferred OR (r.status NOT IN ('PENDING', 'RUNNING') AND n.status IN ('PENDING', 'RUNNING')) THEN 'inferred'
    ELSE 'reported'
  END AS status_source,
  n.attempts, n.started_at, n.finished_at, n.duration, n.watermark, n.error, n.trace_id, n.span_id, n.stats,
  n.upstreams, n.attributes, n.detail
FROM runspan.nodes n JOIN runspan.runs r ON r.id = n.run;

CREATE VIEW runspan.pipeline_steps AS
SELECT run_id, name AS step, step AS parent_step, coalesce(detail ->> 'path', name) AS path, status, status_source,
  attempts, started_at, finished_at, duration AS duration_seconds, stats::jsonb,
  (detail ->> 'progressDone')::float8 AS progress_done, (detail ->> 'progressTotal')::float8 AS progress_total,
  error, trace_id, span_id, attributes::jsonb, (detail -> 'exception')::jsonb AS exception
FROM runspan.run_nodes WHERE kind = 'step';

CREATE VIEW runspan.pipeline_edges AS
SELECT n.run_id, n.name AS step, upstream.run_id AS upstream_run_id, upstream.step AS upstream_step
FROM runspan.run_nodes n,
  LATERAL json_to_recordset(n.upstreams) AS link("runId" text, step text, "traceId" uuid, "spanId" text),
  LATERAL (
    SELECT coalesce(link."runId" COLLATE "C", n.run_id) AS run_id, link.step WHERE link.step IS NOT NULL
    UNION ALL
    SELECT r.run_id, target.name
    FROM runspan.traces t
    JOIN runspan.runs r ON r.group_id = t.group_id
    JOIN runspan.nodes target ON target.run = r.id AND target.kind = 'step' AND target.span_id = link."spanId"
    WHERE link.step IS NULL AND t.trace_id = link."traceId"
  ) AS upstream
WHERE n.kind = 'step' AND n.upstreams IS NOT NULL;

CREATE VIEW runspan.pipeline_dataset_runs AS
SELECT run_id, step, name AS dataset_name, status, status_source,
  (stats ->> 'rows_written')::numeric::bigint AS rows_loaded, (stats ->> 'rows_read')::numeric::bigint AS source_rows,
  duration AS duration_seconds, detail -> 'load' ->> 'targetTable' AS target_table,
  detail -> 'load' ->> 'strategy' AS load_strategy, detail -> 'load' ->> 'mode' AS load_mode,
  detail -> 'load' ->> 'incrementalColumn' AS incremental_column, watermark AS watermark_value,
  finished_at AS loaded_at, (detail -> 'inputs')::jsonb AS inputs, stats::jsonb, error, attributes::jsonb,
  (detail -> 'exception')::jsonb AS exception
FROM runspan.run_nodes WHERE kind = 'asset';

CREATE VIEW runspan.pipeline_checks AS
SELECT run_id, step, asset AS dataset_name, name AS check_name, status, error AS message, finished_at AS evaluated_at,
  duration AS duration_seconds, stats::jsonb, attributes::jsonb, (detail -> 'exception')::jsonb AS exception
FROM runspan.run_nodes WHERE kind = 'check';

CREATE VIEW runspan.pipeline_quality_runs AS
SELECT run_id, name AS dataset_name, status, (stats ->> 'score')::float8 AS score,
  (stats ->> 'checks_total')::integer AS checks_total, (stats ->> 'checks_passed')::integer AS checks_passed,
  (stats ->> 'checks_failed')::integer AS checks_failed, (stats ->> 'checks_warned')::integer AS checks_warned,
  finished_at AS evaluated_at
FROM runspan.run_nodes WHERE kind = 'quality';

-- The watermark is that of the latest successful load that gave one; the rest is from the latest successful load.
CREATE VIEW runspan.pipeline_incremental_state AS
WITH RECURSIVE incremental AS (
  -- Hops from asset to asset along the index, reading none of their history.
  (SELECT name, environment FROM runspan.nodes
   WHERE watermark IS NOT NULL AND status = 'SUCCESS' ORDER BY name, environment LIMIT 1)
  UNION ALL
  SELECT following.* FROM incremental, LATERAL (
    SELECT name, environment FROM runspan.nodes
    WHERE watermark IS NOT NULL AND status = 'SUCCESS' AND (name, environment) > (incremental.name, incremental.environment)
    ORDER BY name, environment LIMIT 1
  ) AS following
)
SELECT incremental.name AS dataset_name, nullif(incremental.environment, '') AS environment,
  coalesce(loaded.detail -> 'load' ->> 'targetTable', marked.detail -> 'load' ->> 'targetTable') AS target_table,
  coalesce(loaded.detail -> 'load' ->> 'incrementalColumn', marked.detail -> 'load' ->> 'incrementalColumn')
    AS incremental_column,
  marked.watermark AS last_watermark_value,
  (loaded.stats ->> 'rows_written')::numeric::bigint AS last_rows_loaded,
  (loaded.stats ->> 'rows_read')::numeric::bigint AS last_source_rows,
  loaded.finished_at AS last_loaded_at,
  (SELECT run_id FROM runspan.runs WHERE id = loaded.run) AS last_run_id
FROM incremental,
  LATERAL (
    SELECT watermark, detail FROM runspan.nodes
    WHERE watermark IS NOT NULL AND status = 'SUCCESS' AND name = incremental.name AND environment = incremental.environment
      AND finished_at IS NOT NULL
    ORDER BY finished_at DESC, watermark DESC LIMIT 1
  ) AS marked,
  LATERAL (
    SELECT run, stats, detail, finished_at FROM runspan.nodes
    WHERE kind = 'asset' AND status = 'SUCCESS' AND name = incremental.name AND environment = incremental.environment
      AND finished_at IS NOT NULL
    ORDER BY finished_at DESC, watermark DESC NULLS LAST LIMIT 1
  ) AS loaded;

CREATE VIEW runspan.pipeline_records AS
SELECT pipeline, nullif(environment, '') AS environment, record_id, status, stage, run_id, stages_completed,
  (SELECT coalesce(jsonb_object_agg(key, value -> 'metadata'), '{}') FROM json_each(stages) WHERE value -> 'metadata' IS NOT NULL)
    AS metadata,
  last_sync, completed_at
FROM runspan.records;

CREATE VIEW runspan.pipeline_batches AS
SELECT b.ts, r.run_id, a.step, b.event_type, b.dt_ms, b.rows::bigint, b.fields::jsonb
FROM runspan.batch_events b JOIN runspan.anchors a ON a.id = b.anchor JOIN runspan.runs r ON r.id = a.run;

CREATE VIEW runspan.pipeline_logs AS
SELECT l.ts, r.run_id, a.step, l.severity, l.message, l.attributes::jsonb
FROM runspan.log_lines l JOIN runspan.anchors a ON a.id = l.anchor JOIN runspan.runs r ON r.id = a.run;
