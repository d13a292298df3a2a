#!/bin/sh
# Follows docs/tutorial.md word for word in a temporary folder. Each "sh" block is run. Each line of the "text" block after
# it must be in the output, up to its first "…". A block must fail if that text has "FAIL:", and must succeed otherwise.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SEATRIAL_PAGES="$work/pages" GOBIN="$work/bin" PATH="$work/bin:$PATH"
go install -C "$root" ./cmd/seatrial

mkdir "$work/blocks" "$work/project"
awk -v folder="$work/blocks" '
  /^```/ { file = ""; if ($0 == "```sh") n++; if ($0 == "```sh" || $0 == "```text") file = sprintf("%s/%02d.%s", folder, n, substr($0, 4)); next }
  file != "" { print >file }
' "$root/docs/tutorial.md"

cd "$work/project"
for block in "$work"/blocks/*.sh; do
  expected=${block%.sh}.text
  touch "$expected"
  printf '\n=== %s\n' "$(cat "$block")"
  status=0
  sh -e "$block" >"$work/output" 2>&1 || status=$?
  cat "$work/output"
  if [ "$status" -ne "$(grep -c '^FAIL:' "$expected")" ]; then
    echo "tutorial: the block ended with status $status" >&2
    exit 1
  fi
  sed 's/…..*//; s/…//' "$expected" | while IFS= read -r line; do
    grep -qF -- "$line" "$work/output" || { echo "tutorial: the output lacks: $line" >&2; exit 1; }
  done
done
printf '\nThe tutorial holds.\n'
