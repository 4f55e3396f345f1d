-- Written in the transaction that changed a run. A row only says "look at this run": what to tell is decided later.
CREATE TABLE runspan.alert_inbox (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  raised_at timestamptz NOT NULL DEFAULT now(),
  due_at timestamptz NOT NULL,
  run_id text COLLATE "C" NOT NULL,
  type text NOT NULL CONSTRAINT alert_inbox_type_known CHECK (type IN ('run_finished', 'step_failed', 'check_failed'))
);
CREATE INDEX alert_inbox_by_run ON runspan.alert_inbox (run_id);

CREATE TABLE runspan.alert_channels (
  name text PRIMARY KEY,
  created_at timestamptz NOT NULL DEFAULT now(),
  -- The replica that is sending. Its lease lasts until `resume_at`.
  holder text,
  resume_at timestamptz NOT NULL DEFAULT now(),
  -- When the allowance of messages will be full again; each message moves it on.
  rested_at timestamptz NOT NULL DEFAULT now(),
  failures_in_a_row integer NOT NULL DEFAULT 0,
  error text,
  delivered bigint NOT NULL DEFAULT 0,
  failed bigint NOT NULL DEFAULT 0,
  failed_attempts bigint NOT NULL DEFAULT 0
);

CREATE TABLE runspan.alert_outbox (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  raised_at timestamptz NOT NULL DEFAULT now(),
  due_at timestamptz NOT NULL,
  finished_at timestamptz,
  attempts integer NOT NULL DEFAULT 0,
  state text NOT NULL DEFAULT 'pending'
    CONSTRAINT alert_outbox_state_known CHECK (state IN ('pending', 'delivered', 'failed')),
  channel text NOT NULL,
  run_id text COLLATE "C",
  events text[] NOT NULL,
  title text NOT NULL,
  -- The gist, for a digest.
  detail text NOT NULL,
  -- Alerts about the same trouble, which the repeat interval keeps apart. Cleared when the trouble ends.
  topic text,
  -- Alerts of one bundle go in one message.
  bundle text,
  error text,
  alert json NOT NULL
);
CREATE INDEX alert_outbox_by_state ON runspan.alert_outbox (state, channel, id) WHERE state <> 'delivered';
CREATE INDEX alert_outbox_by_run ON runspan.alert_outbox (run_id);
CREATE INDEX alert_outbox_by_topic ON runspan.alert_outbox (topic, channel, finished_at) WHERE topic IS NOT NULL;
CREATE INDEX alert_outbox_by_age ON runspan.alert_outbox (raised_at);

-- Pipelines whose trouble has been announced, so that their next success is a recovery.
CREATE TABLE runspan.alert_incidents (
  pipeline text NOT NULL,
  environment text NOT NULL,
  cause text NOT NULL CONSTRAINT alert_incidents_cause_known CHECK (cause IN ('failure', 'lost', 'missed')),
  at timestamptz NOT NULL,
  run_id text COLLATE "C",
  PRIMARY KEY (pipeline, environment)
);

-- Pipelines with a schedule, and assets with a freshness rule.
CREATE TABLE runspan.alert_targets (
  kind text NOT NULL CONSTRAINT alert_targets_kind_known CHECK (kind IN ('pipeline', 'asset')),
  name text NOT NULL,
  environment text NOT NULL,
  rule text NOT NULL,
  watched_since timestamptz NOT NULL,
  -- A new schedule says nothing of the time before it.
  rule_changed_at timestamptz,
  -- Set from an alert until the target is on time again.
  alerted_at timestamptz,
  PRIMARY KEY (kind, name, environment)
);
