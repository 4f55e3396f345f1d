#!/bin/sh
# Runs dbt 2 under the span in TRACEPARENT, which dbt does not read itself.
# Usage: nested-dbt.sh build --select orders
if [ -n "${TRACEPARENT:-}" ]; then
  DBT_INVOCATION_ID=$(echo "$TRACEPARENT" | cut -d- -f2)
  DBT_PARENT_SPAN_ID=$(echo "$TRACEPARENT" | cut -d- -f3)
  export DBT_INVOCATION_ID DBT_PARENT_SPAN_ID
fi
exec dbt "$@" --export-to-otlp
