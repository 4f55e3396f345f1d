#!/usr/bin/env bash
# Prefect and the OpenTelemetry launcher, for examples/prefect.
set -euo pipefail
home="${RUNSPAN_TOOLS:-$HOME/.cache/runspan}/prefect"
[ -x "$home/bin/python" ] || uv venv --quiet "$home"
uv pip install --quiet --compile-bytecode --exclude-newer 2027-01-01 --python "$home/bin/python" \
  prefect==3.10.0 opentelemetry-distro==0.67b1 opentelemetry-exporter-otlp-proto-http==1.46.1
