-- Facts are the source of truth for a run. Traces and runs that share facts form a group, which is locked,
-- loaded and derived as one.
CREATE SEQUENCE runspan.ids;

CREATE TABLE runspan.fact_groups (
  id bigint PRIMARY KEY,
  fact_count integer NOT NULL,
  -- Facts stored since the group was last derived; a large group is derived at `derive_at` instead of every time.
  underived_count integer NOT NULL,
  derive_at timestamptz,
  heard_at timestamptz NOT NULL,
  -- Set while the group has facts that belong to no run.
  unattached_count integer NOT NULL,
  unattached jsonb,
  has_runs boolean NOT NULL,
  -- Hashes of what has been counted in metrics and raised as events.
  ledger bytea
);
CREATE INDEX fact_groups_underived ON runspan.fact_groups (derive_at) WHERE derive_at IS NOT NULL;
CREATE INDEX fact_groups_loose ON runspan.fact_groups (heard_at) WHERE unattached_count > 0 OR NOT has_runs;

CREATE TABLE runspan.traces (
  trace_id uuid PRIMARY KEY,
  group_id bigint NOT NULL
);
CREATE INDEX traces_by_group ON runspan.traces (group_id);

CREATE TABLE runspan.fact_chunks (
  id bigint GENERATED ALWAYS AS IDENTITY,
  group_id bigint NOT NULL,
  -- See fact-chunk.ts.
  facts text NOT NULL,
  PRIMARY KEY (group_id, id)
);

CREATE TABLE runspan.runs (
  id bigint PRIMARY KEY,
  -- NULL once the run's facts have expired: it is then sealed, and never written again.
  group_id bigint,
  -- Where the sender gave no usable time, when the run was first heard of: NULL would head every "latest run" query.
  started_at timestamptz NOT NULL,
  finished_at timestamptz,
  -- When a run's latest fact says it was active, by the sender's clock; an inferred end is put here.
  active_at timestamptz,
  -- When a new fact last arrived, by ours.
  heard_at timestamptz NOT NULL,
  -- When to look again at a run that has no verdict.
  review_at timestamptz,
  -- Of everything derived from facts, so that an unchanged run is not written again.
  digest bigint NOT NULL,
  total_rows double precision,
  total_steps integer NOT NULL,
  total_datasets integer NOT NULL,
  -- Its pipeline has yet to be named, or it may turn out to be a step of another run.
  provisional boolean NOT NULL,
  run_id text COLLATE "C" NOT NULL UNIQUE,
  source_run_id text COLLATE "C" NOT NULL,
  pipeline text NOT NULL,
  -- Empty where the sender names none, so that it can be compared and indexed. The views show NULL.
  environment text NOT NULL,
  source text NOT NULL,
  status text NOT NULL CONSTRAINT runs_status_known
    CHECK (status IN ('PENDING', 'RUNNING', 'SUCCESS', 'FAILED', 'SKIPPED', 'CANCELLED', 'LOST', 'UNKNOWN')),
  status_source text NOT NULL CONSTRAINT runs_status_source_known CHECK (status_source IN ('reported', 'inferred')),
  -- Why runspan inferred what it did.
  status_reason text,
  -- Final statuses already counted and raised, separated by spaces.
  announced text NOT NULL,
  error text,
  input_checksum text,
  triggered_by text,
  trace_id text,
  stats json,
  -- progressDone, progressTotal, attributes, exception, problems
  detail json,
  -- The steps in brief, for verdicts: see RunShape.
  shape text NOT NULL
);
CREATE INDEX runs_by_group ON runspan.runs (group_id) WHERE group_id IS NOT NULL;
CREATE INDEX runs_by_start ON runspan.runs (started_at);
CREATE INDEX runs_by_pipeline ON runspan.runs (pipeline, environment, started_at);
CREATE INDEX runs_to_review ON runspan.runs (review_at) WHERE review_at IS NOT NULL;
CREATE INDEX runs_not_successful ON runspan.runs (status, started_at) WHERE status <> 'SUCCESS';
CREATE INDEX runs_by_source_id ON runspan.runs (source_run_id) WHERE source_run_id <> run_id;
CREATE INDEX runs_not_successful_by_pipeline ON runspan.runs (pipeline, environment, status, started_at)
  WHERE status <> 'SUCCESS';
CREATE INDEX runs_by_checksum ON runspan.runs (input_checksum, pipeline, environment, started_at)
  WHERE input_checksum IS NOT NULL AND status = 'SUCCESS';

-- A run's steps, assets, checks and per-asset quality. A changed row is deleted and written again under its new digest.
CREATE TABLE runspan.nodes (
  run bigint NOT NULL,
  digest bigint NOT NULL,
  started_at timestamptz,
  finished_at timestamptz,
  duration double precision,
  attempts integer NOT NULL,
  inferred boolean NOT NULL,
  kind text NOT NULL CONSTRAINT nodes_kind_known CHECK (kind IN ('step', 'asset', 'check', 'quality')),
  -- A step's name is unique in its run: where two steps share a name, both go by their paths.
  name text NOT NULL,
  status text NOT NULL,
  -- The enclosing step.
  step text,
  -- On a check, the asset checked.
  asset text,
  -- On asset and quality rows, the run's, so that one index serves an asset's history.
  environment text,
  watermark text,
  error text,
  trace_id text,
  span_id text,
  -- On a quality row: checks_total, checks_passed, checks_warned, checks_failed and score.
  stats json,
  -- [{step}] in this run, [{runId, step}] in another, or [{traceId, spanId}] for a span outside the group.
  upstreams json,
  attributes json,
  -- What few nodes have: see NodeDetail.
  detail json,
  PRIMARY KEY (run, digest)
);
CREATE INDEX nodes_assets ON runspan.nodes (name, environment, finished_at) WHERE kind = 'asset';
CREATE INDEX nodes_quality ON runspan.nodes (name, environment, finished_at) WHERE kind = 'quality';
CREATE INDEX nodes_watermarks ON runspan.nodes (name, environment, finished_at)
  WHERE watermark IS NOT NULL AND status = 'SUCCESS';

-- Which run and step the log lines, batch events and record marks sent from one place belong to.
CREATE TABLE runspan.anchors (
  id uuid PRIMARY KEY,
  group_id bigint NOT NULL,
  -- NULL until attached.
  run bigint,
  step text
);
CREATE INDEX anchors_by_group ON runspan.anchors (group_id);
CREATE INDEX anchors_by_run ON runspan.anchors (run);

CREATE TABLE runspan.log_lines (
  anchor uuid NOT NULL,
  ts timestamptz NOT NULL,
  digest bigint NOT NULL,
  severity integer NOT NULL,
  message text NOT NULL,
  attributes json,
  PRIMARY KEY (anchor, ts, digest)
);

CREATE TABLE runspan.batch_events (
  anchor uuid NOT NULL,
  ts timestamptz NOT NULL,
  digest bigint NOT NULL,
  dt_ms double precision,
  rows double precision,
  event_type text,
  fields json NOT NULL,
  PRIMARY KEY (anchor, ts, digest)
);

-- Marks wait here until their run is known, then move into `records`.
CREATE TABLE runspan.record_marks (
  id bigint GENERATED ALWAYS AS IDENTITY,
  anchor uuid NOT NULL,
  mark text NOT NULL,
  PRIMARY KEY (anchor, id)
);

CREATE TABLE runspan.records (
  -- The run of the latest mark.
  run bigint NOT NULL,
  -- A digest of pipeline, environment and stages_completed, which together could be too long to index.
  progress bigint NOT NULL,
  last_sync timestamptz NOT NULL,
  completed_at timestamptz,
  pipeline text NOT NULL,
  environment text NOT NULL,
  record_id text COLLATE "C" NOT NULL,
  status text NOT NULL,
  stage text NOT NULL,
  run_id text COLLATE "C" NOT NULL,
  -- In the order they finished.
  stages_completed text[] NOT NULL,
  -- By stage: see StageState.
  stages json NOT NULL,
  PRIMARY KEY (record_id, pipeline, environment)
);
CREATE INDEX records_by_progress ON runspan.records (progress, record_id);
CREATE INDEX records_by_time ON runspan.records (status, last_sync);
CREATE INDEX records_by_run ON runspan.records (run, status, record_id);

-- How many records are in each state, so that counting them reads none. Rows are changes, summed when read.
CREATE TABLE runspan.record_counts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pipeline text NOT NULL,
  environment text NOT NULL,
  stage text NOT NULL,
  status text NOT NULL,
  stages_completed text[] NOT NULL,
  progress bigint NOT NULL,
  count bigint NOT NULL
);

-- Running totals and latest values for each pipeline, step, asset and check: the catalogue, and the source of metrics.
CREATE TABLE runspan.summaries (
  kind text NOT NULL CONSTRAINT summaries_kind_known CHECK (kind IN ('pipeline', 'step', 'asset', 'check')),
  environment text NOT NULL,
  -- A step's pipeline or a check's asset; otherwise empty.
  owner text NOT NULL,
  name text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  heard_at timestamptz NOT NULL DEFAULT now(),
  -- See Summary.
  summary jsonb NOT NULL,
  PRIMARY KEY (kind, environment, owner, name)
) WITH (fillfactor = 70);

-- Each write appends its changes to the summaries as one row, so writers never wait on each other for a busy
-- pipeline's. They are folded in every few seconds, and before metrics are read.
CREATE TABLE runspan.summary_changes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  changes text NOT NULL
);

-- Who has sent what, for `runspan doctor`.
CREATE TABLE runspan.senders (
  signal text NOT NULL,
  service text NOT NULL,
  scope text NOT NULL,
  -- Empty for items that no convention took.
  convention text NOT NULL,
  count bigint NOT NULL,
  heard_at timestamptz NOT NULL,
  last_problem text,
  PRIMARY KEY (signal, service, scope, convention)
);

-- Silence is evidence only while some replica was listening and all have tracked what they accepted.
CREATE TABLE runspan.replicas (
  id text PRIMARY KEY,
  seen_at timestamptz NOT NULL,
  tracked_until timestamptz NOT NULL
);

CREATE TABLE runspan.outages (
  began_at timestamptz PRIMARY KEY,
  ended_at timestamptz NOT NULL
);

-- The default compression costs more than the rest of a write. Not every build of Postgres has lz4.
DO $$
BEGIN
  ALTER TABLE runspan.fact_chunks ALTER facts SET COMPRESSION lz4;
  ALTER TABLE runspan.runs ALTER shape SET COMPRESSION lz4;
  ALTER TABLE runspan.record_marks ALTER mark SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
ALTER TABLE runspan.summary_changes ALTER changes SET STORAGE EXTERNAL;
ALTER TABLE runspan.fact_groups ALTER ledger SET STORAGE EXTERNAL;
