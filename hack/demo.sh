#!/bin/sh
# Finds the race in examples/quickstart, replays it with the command that the report
# prints, and passes the fixed operator. It fails if any of the three goes otherwise.
set -eu
cd "$(dirname "$0")/.."
report=$(mktemp)
trap 'rm -rf "$report" examples/quickstart/testdata/seatrial/TestRacy' EXIT

say() { printf '\n=== %s\n\n' "$*"; }

# finds_race runs a command that must fail on the duplicate Secret.
finds_race() {
  if sh -c "$1" >"$report" 2>&1 || ! grep -q 'seatrial: check no-duplicates failed' "$report"; then
    cat "$report"
    echo "demo: the race was not reported" >&2
    exit 1
  fi
  cat "$report"
}

say "1. Explore the operator in examples/quickstart (the first build takes a few minutes)"
finds_race "go test -tags=demo ./examples/quickstart -run=TestRacy"

replay=$(sed -n 's/^ *\(SEATRIAL_REPLAY=.*\)/\1/p' "$report" | head -n 1)
say "2. Replay it: $replay"
cat examples/quickstart/testdata/seatrial/TestRacy/*.yaml
echo
finds_race "$replay"

say "3. Explore the fixed operator"
go test -count=1 -v -tags=demo ./examples/quickstart -run=TestFixed
