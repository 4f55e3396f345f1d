#!/usr/bin/env bash
# dbt-core 1.12, dbt-core 2 and the Fusion engine, for examples/dbt.
set -euo pipefail
tools="${RUNSPAN_TOOLS:-$HOME/.cache/runspan}"

environment() {
  [ -x "$tools/$1/bin/python" ] || uv venv --quiet "$tools/$1"
  uv pip install --quiet --compile-bytecode --exclude-newer 2027-01-01 --python "$tools/$1/bin/python" "${@:2}"
}

# The optional parser's package only downloads a wheel from outside PyPI, so it is left out.
environment dbt --excludes <(echo dbt-core-experimental-parser) \
  dbt-core==1.12.8 dbt-duckdb==1.12.0 opentelemetry-sdk==1.46.1 opentelemetry-exporter-otlp-proto-http==1.46.1
# The last builds that PyPI itself holds. Later ones are downloaded from elsewhere at install time.
environment dbt-2 dbt-core==2.0.0a4
environment dbt-fusion dbt==2.0.0rc196

# Without a DuckDB library on its path, dbt 2 would download one.
if [ ! -f "$tools/libduckdb/libduckdb.so" ]; then
  mkdir -p "$tools/libduckdb"
  cd "$tools/libduckdb"
  archive=$(npm pack --silent "@duckdb/node-bindings-linux-$(node -p process.arch)@2.0.0-r.1")
  tar --extract --file "$archive" --strip-components 1 package/libduckdb.so
  rm "$archive"
fi
