#!/bin/sh
# Runs a command with another version of controller-runtime, and leaves go.mod as it is:
#
#   sh hack/with-runtime.sh 0.25 go test ./faults
#
# The version is a minor version that the project supports, or an exact one such as v0.23.1.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 VERSION COMMAND..." >&2; exit 2; }
case $1 in
  0.22) runtime=v0.22.0 ;;
  0.23) runtime=v0.23.3 ;;
  0.24) runtime=v0.24.1 ;;
  0.25) runtime=v0.25.3 ;;
  v*) runtime=$1 ;;
  *) echo "$0: the version must be 0.22, 0.23, 0.24, 0.25 or an exact one such as v0.23.1, not $1" >&2; exit 2 ;;
esac
shift

# The copy of go.mod is raised as a user's would be, by asking for controller-runtime alone.
root=$(cd "$(dirname "$0")/.." && pwd)
copy=$root/.cache/controller-runtime-$runtime
if ! cmp -s "$root/go.mod" "$copy/source"; then
  mkdir -p "$copy"
  cp "$root/go.mod" "$root/go.sum" "$copy"
  go -C "$root" get -modfile="$copy/go.mod" "sigs.k8s.io/controller-runtime@$runtime" 2>"$copy/log" &&
    go -C "$root" mod tidy -modfile="$copy/go.mod" 2>"$copy/log" || { cat "$copy/log" >&2; exit 1; }
  cp "$root/go.mod" "$copy/source"
fi
GOFLAGS="$(go env GOFLAGS) '-modfile=$copy/go.mod'" exec "$@"
