# shellcheck shell=bash
# Shared by .ci/install, .ci/run and the scripts in .ci/tools.

export RUNSPAN_TOOLS="${RUNSPAN_TOOLS:-$HOME/.cache/runspan}"
# Debian keeps pgbouncer in /usr/sbin, which is not on an ordinary user's path.
export PATH="$PATH:$RUNSPAN_TOOLS/utilities/bin:/usr/sbin"

# conda_tool NAME PACKAGE=VERSION...: installs exactly these from conda-forge into the tool's own folder.
conda_tool() {
  local target="$RUNSPAN_TOOLS/$1"
  shift
  [ "$(cat "$target/pinned" 2>/dev/null)" = "$*" ] && return
  rm -rf "$target"
  micromamba create --quiet --yes --prefix "$target" --override-channels --channel conda-forge "$@"
  echo "$*" >"$target/pinned"
}
