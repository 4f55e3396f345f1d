#!/usr/bin/env bash
# Builds the programs that the benchmark runs beside runspan: the OpenTelemetry Collector and Jaeger. Needs Go.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
manifest="$here/collector-builder.yaml"
version=v$(sed -n 's/^  version: //p' "$manifest")
target="${RUNSPAN_TOOLS:-$HOME/.cache/runspan}/otelcol"

"$here/../../.ci/tools/jaeger.sh"
[ -x "$target/otelcol" ] && cmp -s "$manifest" "$target/builder.yaml" && exit 0

mkdir -p "$target"
cd "$target"
export CGO_ENABLED=0
# Compiled apart from the builder, whose -trimpath would rebuild every package that Jaeger's build has cached.
go run "go.opentelemetry.io/collector/cmd/builder@$version" --config "$manifest" --skip-compilation
go build -C source -buildvcs=false -ldflags='-s -w' -o "$target/otelcol" .
cp "$manifest" builder.yaml
