#!/usr/bin/env bash
# A current long-term release of Node, on which .ci/run repeats `npm test`.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/common.sh
conda_tool node-lts nodejs=24.16.0
