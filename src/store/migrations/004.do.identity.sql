-- A pipeline is its project, name and environment, and a load is an asset and a partition. Like the environment, the
-- project is empty where the sender names none, so that it can be compared and indexed. The views show NULL.
ALTER TABLE runspan.runs
  ADD project text NOT NULL DEFAULT '',
  ADD partition_key text,
  ADD backfill_id text,
  ADD queued_at timestamptz,
  ADD owners text[],
  ADD tags text[],
  ADD url text;
DROP INDEX runspan.runs_by_pipeline, runspan.runs_not_successful_by_pipeline;
CREATE INDEX runs_by_pipeline ON runspan.runs (pipeline, environment, project, started_at);
-- With fastupdate, every search would also read the list of entries that wait for a vacuum.
CREATE INDEX runs_by_owner ON runspan.runs USING gin (owners) WITH (fastupdate = off) WHERE owners IS NOT NULL;
CREATE INDEX runs_by_tag ON runspan.runs USING gin (tags) WITH (fastupdate = off) WHERE tags IS NOT NULL;
CREATE INDEX runs_by_backfill ON runspan.runs (backfill_id, started_at) WHERE backfill_id IS NOT NULL;
CREATE INDEX runs_of_backfills ON runspan.runs (pipeline, environment, project, started_at) WHERE backfill_id IS NOT NULL;
CREATE INDEX runs_not_successful_by_pipeline ON runspan.runs (pipeline, environment, project, status, started_at)
  WHERE status <> 'SUCCESS';

-- From when a run was queued or started until it ended. Its index finds the runs that were under way at a given time.
CREATE FUNCTION runspan.run_lifetime(queued_at timestamptz, started_at timestamptz, finished_at timestamptz, status text)
RETURNS tstzrange LANGUAGE sql IMMUTABLE AS $$
  SELECT tstzrange(least(queued_at, started_at),
    CASE WHEN status NOT IN ('PENDING', 'RUNNING') THEN greatest(finished_at, started_at) END, '[]')
$$;
CREATE INDEX runs_by_lifetime ON runspan.runs USING gist (runspan.run_lifetime(queued_at, started_at, finished_at, status));

-- The project that first used each run id that is no UUID. Another project's run of that id has `@project` added to it.
CREATE TABLE runspan.run_id_owners (
  run_id text COLLATE "C" NOT NULL,
  is_event boolean NOT NULL,
  project text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (run_id, is_event)
);

ALTER TABLE runspan.nodes
  ADD partition_key text,
  -- On a load, how recent its data is: see RunNode.partitionAt.
  ADD partition_at timestamptz,
  ADD backfill boolean NOT NULL DEFAULT false;
CREATE INDEX nodes_partitions ON runspan.nodes (name, environment, partition_at, finished_at, partition_key)
  WHERE partition_at IS NOT NULL AND status = 'SUCCESS';
CREATE INDEX nodes_by_partition ON runspan.nodes (partition_key) WHERE partition_key IS NOT NULL AND kind = 'asset';
CREATE INDEX nodes_checks ON runspan.nodes (coalesce(asset, ''), name, finished_at) WHERE kind = 'check';

-- Set on the copy of an email that is still owed to some of its recipients.
ALTER TABLE runspan.alert_outbox ADD recipients text[];

ALTER TABLE runspan.records ADD project text NOT NULL DEFAULT '',
  DROP CONSTRAINT records_pkey, ADD PRIMARY KEY (record_id, pipeline, environment, project);
ALTER TABLE runspan.record_counts ADD project text NOT NULL DEFAULT '';
ALTER TABLE runspan.alert_targets ADD project text NOT NULL DEFAULT '',
  DROP CONSTRAINT alert_targets_pkey, ADD PRIMARY KEY (kind, name, environment, project);

-- The successful load that says how fresh an asset is or, with `needs_watermark`, how far it has got: the latest, but
-- of dated partitions only the newest counts. A backfill is as old as its partition, whenever it ran. A run that
-- was skipped has loaded nothing.
CREATE FUNCTION runspan.current_load(asset_name text, in_environment text, needs_watermark boolean)
RETURNS TABLE (run bigint, finished_at timestamptz, watermark text, stats json, detail json)
LANGUAGE sql STABLE AS $$
  WITH loads AS NOT MATERIALIZED (
    SELECT *, CASE WHEN backfill THEN partition_at ELSE finished_at END AS counts_from FROM runspan.nodes
    WHERE name = asset_name AND environment = in_environment AND status = 'SUCCESS' AND finished_at IS NOT NULL
      AND CASE WHEN needs_watermark THEN watermark IS NOT NULL ELSE kind = 'asset' END
      AND (needs_watermark OR (SELECT status FROM runspan.runs WHERE id = nodes.run) <> 'SKIPPED')
  ), newest_partition AS (
    SELECT run, finished_at, watermark, stats, detail, counts_from FROM loads WHERE partition_at IS NOT NULL
    ORDER BY partition_at DESC, finished_at DESC, partition_key DESC LIMIT 1
  )
  SELECT run, finished_at, watermark, stats, detail FROM (
    SELECT * FROM newest_partition
    UNION ALL
    (SELECT * FROM (
       SELECT run, finished_at, watermark, stats, detail, counts_from FROM loads
       WHERE partition_at IS NULL AND finished_at >= coalesce((SELECT counts_from FROM newest_partition), '-infinity')
       ORDER BY finished_at DESC FETCH FIRST ROW WITH TIES
     ) AS tied LIMIT 100)
  ) AS candidates ORDER BY counts_from DESC, watermark DESC NULLS LAST LIMIT 1
$$;

-- The catalogue: every pipeline, step, asset and check, with its counters and latest values, which outlive its runs.
-- `totals` holds the counters by name: see Totals. They never fall, so `overcounted` holds how much of each has been
-- taken back, if any has.
CREATE TABLE runspan.pipelines (
  name text NOT NULL,
  environment text NOT NULL,
  project text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  heard_at timestamptz NOT NULL DEFAULT now(),
  totals jsonb NOT NULL,
  -- So far the name only stands in for one that a run has yet to give.
  provisional boolean NOT NULL DEFAULT false,
  last_finished_at timestamptz,
  last_status text,
  last_success_at timestamptz,
  -- On a pipeline from before there were projects, when the database was upgraded.
  upgraded_at timestamptz,
  overcounted jsonb,
  PRIMARY KEY (name, environment, project)
) WITH (fillfactor = 70);

-- A pipeline from before there were projects is over once its name runs in a project, and no longer without one.
-- Otherwise it would be failing or late for ever.
CREATE VIEW runspan.current_pipelines AS
SELECT * FROM runspan.pipelines p WHERE CASE
  WHEN upgraded_at IS NULL OR NOT EXISTS (
    SELECT FROM runspan.pipelines WHERE name = p.name AND environment = p.environment AND project <> '' OFFSET 0
  ) THEN true
  ELSE (SELECT max(started_at) FROM runspan.runs WHERE pipeline = p.name AND environment = p.environment AND project = '')
    > upgraded_at
END;

CREATE TABLE runspan.steps (
  name text NOT NULL,
  pipeline text NOT NULL,
  environment text NOT NULL,
  project text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  heard_at timestamptz NOT NULL DEFAULT now(),
  totals jsonb NOT NULL,
  last_finished_at timestamptz,
  duration double precision,
  last_success_at timestamptz,
  overcounted jsonb,
  PRIMARY KEY (name, pipeline, environment, project)
) WITH (fillfactor = 70);

-- Each time is that of the row which the columns after it came from.
CREATE TABLE runspan.assets (
  name text NOT NULL,
  environment text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  heard_at timestamptz NOT NULL DEFAULT now(),
  totals jsonb NOT NULL,
  last_load_at timestamptz,
  status text,
  duration double precision,
  pipeline text,
  project text,
  owners text[],
  last_success_at timestamptz,
  rows_at timestamptz,
  rows_written double precision,
  quality_at timestamptz,
  quality_score double precision,
  -- Those of its rows in asset_edges and asset_aliases.
  inputs_at timestamptz,
  aliases_at timestamptz,
  overcounted jsonb,
  PRIMARY KEY (name, environment)
) WITH (fillfactor = 70);

CREATE TABLE runspan.checks (
  -- Empty for a check of no asset.
  asset text NOT NULL,
  name text NOT NULL,
  environment text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  heard_at timestamptz NOT NULL DEFAULT now(),
  totals jsonb NOT NULL,
  evaluated_at timestamptz,
  status text,
  overcounted jsonb,
  PRIMARY KEY (asset, name, environment)
) WITH (fillfactor = 70);

-- An asset's other names, such as its table's. Two assets may claim one alias, which then finds neither.
CREATE TABLE runspan.asset_aliases (
  asset text NOT NULL,
  environment text NOT NULL,
  alias text NOT NULL,
  PRIMARY KEY (asset, environment, alias),
  FOREIGN KEY (asset, environment) REFERENCES runspan.assets ON DELETE CASCADE
);
CREATE INDEX asset_aliases_by_alias ON runspan.asset_aliases (alias, environment);

-- What an asset read, as its sender spelled it: an asset, an alias, or a source that no run loads.
CREATE TABLE runspan.asset_edges (
  asset text NOT NULL,
  environment text NOT NULL,
  input text NOT NULL,
  PRIMARY KEY (asset, environment, input),
  FOREIGN KEY (asset, environment) REFERENCES runspan.assets ON DELETE CASCADE
);

-- Each write appends its changes to the catalogue as one row, so writers never wait on each other for a busy
-- pipeline's. They are folded in every second or so.
CREATE TABLE runspan.catalogue_changes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  changes text NOT NULL
);
ALTER TABLE runspan.catalogue_changes ALTER changes SET STORAGE EXTERNAL;

-- The catalogue starts from the summaries, with the changes that were still waiting to be folded into them.
CREATE VIEW runspan.summary_parts AS
SELECT kind, environment, owner, name, created_at, heard_at, summary, 0::bigint AS place FROM runspan.summaries
UNION ALL
SELECT kind, environment, owner, name, now(), now(), summary, id
FROM runspan.summary_changes,
  json_to_recordset(changes::json) AS change (kind text, environment text, owner text, name text, summary jsonb);

CREATE TABLE runspan.carried AS
SELECT kind, environment, owner, name, created_at, heard_at, coalesce(totals, '{}') AS totals, at, value
FROM (
  SELECT kind, environment, owner, name, min(created_at) AS created_at, max(heard_at) AS heard_at
  FROM runspan.summary_parts GROUP BY 1, 2, 3, 4
) AS subjects
LEFT JOIN (
  SELECT kind, environment, owner, name, jsonb_object_agg(key, total) AS totals FROM (
    SELECT kind, environment, owner, name, key, sum(value::numeric) AS total
    FROM runspan.summary_parts, jsonb_each_text(summary -> 'totals') GROUP BY 1, 2, 3, 4, 5
  ) AS summed GROUP BY 1, 2, 3, 4
) AS counters USING (kind, environment, owner, name)
LEFT JOIN (
  SELECT kind, environment, owner, name, jsonb_object_agg(key, at) AS at, jsonb_object_agg(key, value) AS value FROM (
    SELECT DISTINCT ON (1, 2, 3, 4, 5) kind, environment, owner, name, key, value -> 1 AS value,
      least(to_timestamp((value ->> 0)::float8 / 1e6), heard_at) AS at
    FROM runspan.summary_parts, jsonb_each(summary -> 'latest') ORDER BY 1, 2, 3, 4, 5, at DESC, place DESC
  ) AS newest GROUP BY 1, 2, 3, 4
) AS latest USING (kind, environment, owner, name);

INSERT INTO runspan.pipelines
SELECT name, environment, '', created_at, heard_at, totals, false, (at ->> 'status')::timestamptz, value ->> 'status',
  (at ->> 'success')::timestamptz, now()
FROM runspan.carried WHERE kind = 'pipeline';
INSERT INTO runspan.pipelines (name, environment, project, totals, provisional)
SELECT pipeline, environment, '', '{}', bool_and(provisional) FROM runspan.runs GROUP BY 1, 2 ON CONFLICT DO NOTHING;

INSERT INTO runspan.steps
SELECT name, owner, environment, '', created_at, heard_at, totals, (at ->> 'duration')::timestamptz,
  (value ->> 'duration')::float8, (at ->> 'success')::timestamptz
FROM runspan.carried WHERE kind = 'step';

INSERT INTO runspan.assets
SELECT name, environment, created_at, heard_at, totals, (at ->> 'status')::timestamptz, value ->> 'status',
  (value ->> 'duration')::float8, value ->> 'pipeline', CASE WHEN value ? 'pipeline' THEN '' END, NULL,
  (at ->> 'success')::timestamptz, (at ->> 'rows')::timestamptz, (value ->> 'rows')::float8,
  (at ->> 'quality')::timestamptz, (value ->> 'quality')::float8, (at ->> 'inputs')::timestamptz
FROM runspan.carried WHERE kind = 'asset';

INSERT INTO runspan.checks
SELECT owner, name, environment, created_at, heard_at, totals, (at ->> 'status')::timestamptz, value ->> 'status'
FROM runspan.carried WHERE kind = 'check';

INSERT INTO runspan.asset_edges
SELECT DISTINCT name, environment, jsonb_array_elements_text(value -> 'inputs') FROM runspan.carried WHERE kind = 'asset';

WITH tables AS (
  SELECT DISTINCT ON (name, environment) name, environment, finished_at, detail -> 'load' ->> 'targetTable' AS alias
  FROM runspan.nodes JOIN runspan.assets USING (name, environment)
  WHERE kind = 'asset' AND finished_at IS NOT NULL AND nodes.detail -> 'load' ->> 'targetTable' IS NOT NULL
  ORDER BY name, environment, finished_at DESC
), dated AS (
  UPDATE runspan.assets SET aliases_at = least(finished_at, heard_at) FROM tables
  WHERE (assets.name, assets.environment) = (tables.name, tables.environment)
)
INSERT INTO runspan.asset_aliases SELECT name, environment, alias FROM tables WHERE alias <> name;

DROP VIEW runspan.summary_parts;
DROP TABLE runspan.carried, runspan.summaries, runspan.summary_changes;

-- The documented relations. Their new columns come last.
CREATE OR REPLACE VIEW runspan.pipeline_runs AS
SELECT run_id, source_run_id, pipeline, nullif(environment, '') AS environment, source, status, status_source,
  status_reason, started_at, finished_at,
  CASE WHEN finished_at >= started_at THEN extract(epoch FROM finished_at - started_at)::float8 END AS total_duration,
  total_steps, total_datasets, total_rows::bigint, stats::jsonb, error, input_checksum, triggered_by, trace_id,
  (detail ->> 'progressDone')::float8 AS progress_done, (detail ->> 'progressTotal')::float8 AS progress_total,
  (detail -> 'attributes')::jsonb AS attributes, (detail -> 'exception')::jsonb AS exception,
  nullif(project, '') AS project, partition_key, backfill_id, queued_at, owners, tags, url
FROM runspan.runs;

CREATE OR REPLACE VIEW runspan.run_nodes AS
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
  n.upstreams, n.attributes, n.detail, r.project, n.partition_key
FROM runspan.nodes n JOIN runspan.runs r ON r.id = n.run;

CREATE OR REPLACE VIEW runspan.pipeline_steps AS
SELECT run_id, name AS step, step AS parent_step, coalesce(detail ->> 'path', name) AS path, status, status_source,
  attempts, started_at, finished_at, duration AS duration_seconds, stats::jsonb,
  (detail ->> 'progressDone')::float8 AS progress_done, (detail ->> 'progressTotal')::float8 AS progress_total,
  error, trace_id, span_id, attributes::jsonb, (detail -> 'exception')::jsonb AS exception, partition_key,
  detail ->> 'url' AS url
FROM runspan.run_nodes WHERE kind = 'step';

CREATE OR REPLACE VIEW runspan.pipeline_dataset_runs AS
SELECT run_id, step, name AS dataset_name, status, status_source,
  (stats ->> 'rows_written')::numeric::bigint AS rows_loaded, (stats ->> 'rows_read')::numeric::bigint AS source_rows,
  duration AS duration_seconds, detail -> 'load' ->> 'targetTable' AS target_table,
  detail -> 'load' ->> 'strategy' AS load_strategy, detail -> 'load' ->> 'mode' AS load_mode,
  detail -> 'load' ->> 'incrementalColumn' AS incremental_column, watermark AS watermark_value,
  finished_at AS loaded_at, (detail -> 'inputs')::jsonb AS inputs, stats::jsonb, error, attributes::jsonb,
  (detail -> 'exception')::jsonb AS exception, partition_key
FROM runspan.run_nodes WHERE kind = 'asset';

CREATE OR REPLACE VIEW runspan.pipeline_checks AS
SELECT run_id, step, asset AS dataset_name, name AS check_name, status, error AS message, finished_at AS evaluated_at,
  duration AS duration_seconds, stats::jsonb, attributes::jsonb, (detail -> 'exception')::jsonb AS exception,
  partition_key
FROM runspan.run_nodes WHERE kind = 'check';

CREATE OR REPLACE VIEW runspan.pipeline_quality_runs AS
SELECT run_id, name AS dataset_name, status, (stats ->> 'score')::float8 AS score,
  (stats ->> 'checks_total')::integer AS checks_total, (stats ->> 'checks_passed')::integer AS checks_passed,
  (stats ->> 'checks_failed')::integer AS checks_failed, (stats ->> 'checks_warned')::integer AS checks_warned,
  finished_at AS evaluated_at, partition_key
FROM runspan.run_nodes WHERE kind = 'quality';

-- The watermark is that of the current load among those that gave one; the rest is from the current load.
CREATE OR REPLACE VIEW runspan.pipeline_incremental_state AS
WITH RECURSIVE incremental AS (
  -- Hops from asset to asset along the index. The catalogue lags by a second, and the next run must not wait for it.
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
  runspan.current_load(incremental.name, incremental.environment, true) AS marked,
  runspan.current_load(incremental.name, incremental.environment, false) AS loaded;

CREATE OR REPLACE VIEW runspan.pipeline_records AS
SELECT pipeline, nullif(environment, '') AS environment, record_id, status, stage, run_id, stages_completed,
  (SELECT coalesce(jsonb_object_agg(key, value -> 'metadata'), '{}') FROM json_each(stages) WHERE value -> 'metadata' IS NOT NULL)
    AS metadata,
  last_sync, completed_at, nullif(project, '') AS project
FROM runspan.records;
