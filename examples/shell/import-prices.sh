#!/bin/sh
# Usage: import-prices.sh FILE. Appends the file's valid rows to out/prices.csv.
# Each `runspan exec` is a step of the run that this script is started in.
set -eu
here=$(dirname "$0")
mkdir -p out

runspan exec --step validate -- awk -F, -f "$here/validate.awk" "$1"
runspan exec --step load --asset prices -- awk -F, -f "$here/load.awk" out/valid.csv
