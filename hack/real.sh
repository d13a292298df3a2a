#!/bin/sh
# Runs the tests behind the build tag "real". Arguments go to go test.
#
# The packages take turns, and their other tests are left to make test. Runs on a real cluster take silence
# for stillness, so they must not compete for the processors with searches or with a starting control plane.
set -eu
cd "$(dirname "$0")/.."
files=$(grep -rlE '^//go:build real' --include='*_test.go' --exclude-dir=.cache .)
status=0
for package in $(dirname $files | sort -u); do
  names=$(grep -lE '^//go:build real' "$package"/*_test.go | xargs sed -nE 's/^func (Test[A-Za-z0-9_]*)\(t .*/\1/p' | paste -sd'|' -)
  # Where the tag brings no tests, it puts the package's usual ones on a real cluster.
  "${GO:-go}" test -tags real -timeout 30m -run "^(${names:-Test.*})\$" "$@" "$package" || status=1
done
exit $status
