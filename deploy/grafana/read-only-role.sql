-- Makes the role that Grafana reads with. Anyone who can open a dashboard can run any SQL as this role.
-- Run it with psql 15 or later, before or after runspan's first start, as runspan's own user, which must be allowed
-- to create roles. It is safe to run again.
--
--   GRAFANA_DB_PASSWORD=... psql "$RUNSPAN_DATABASE_URL" --file read-only-role.sql
\set ON_ERROR_STOP on
\getenv password GRAFANA_DB_PASSWORD
\if :{?password}
\else
  DO $$ BEGIN RAISE 'Set GRAFANA_DB_PASSWORD'; END $$;
\endif

SELECT 'CREATE ROLE runspan_grafana' WHERE to_regrole('runspan_grafana') IS NULL \gexec
ALTER ROLE runspan_grafana LOGIN PASSWORD :'password' CONNECTION LIMIT 20;
ALTER ROLE runspan_grafana SET statement_timeout = '30s';
-- Compiling a dashboard's query takes longer than running it.
ALTER ROLE runspan_grafana SET jit = off;

SELECT 'CREATE SCHEMA runspan' WHERE to_regnamespace('runspan') IS NULL \gexec
GRANT USAGE ON SCHEMA runspan TO runspan_grafana;
GRANT SELECT ON ALL TABLES IN SCHEMA runspan TO runspan_grafana;
-- For the tables that runspan has yet to create, on its first start or after an upgrade.
ALTER DEFAULT PRIVILEGES IN SCHEMA runspan GRANT SELECT ON TABLES TO runspan_grafana;
