#!/usr/bin/env bash
# Docker Compose, which can check deploy/compose with no Docker engine.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/common.sh
conda_tool compose docker-compose=5.5.1
