#!/bin/sh
# Uses the last commit as a stranger would: from a module outside the checkout, once
# through a git URL and once through a module zip. Each time it gets the library,
# installs the command, and explores a controller.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
module=github.com/seatrial-dev/seatrial
work=$(mktemp -d)
stamp=v0.0.1-trial.$$
cache=$(go env GOMODCACHE)
proxy=$(go env GOPROXY)

# The module cache is shared, so that dependencies need no second build. The trial's versions are taken out again.
clean_up() {
  chmod -R u+w "$cache/$module@$stamp".* 2>/dev/null || true
  rm -rf "$work" "$cache/$module@$stamp".* "$cache/cache/download/$module/@v/$stamp".*
}
trap clean_up EXIT
export GOBIN="$work/bin" SEATRIAL_PAGES="$work/pages" SEATRIAL_RUNS=60

# conform judges an operator that does not require Seatrial, with the source that the command carries.
conform() (
  mkdir "$work/$version.operator"
  cd "$work/$version.operator"
  cp "$root/hack/install_main.go.txt" main.go
  cp "$work/$version/go.mod" "$work/$version/go.sum" .
  go mod edit -droprequire "$module"
  echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}' >sample.yaml
  go build -mod=mod -o /dev/null .
  GOPROXY=$proxy "$GOBIN/seatrial" conform --object sample.yaml --case create
)

use() {
  version=$1
  printf '\n=== %s@%s\n' "$module" "$version"
  mkdir -p "$work/$version/crds"
  cd "$work/$version"
  cp "$root"/examples/quickstart/*.go .
  cp "$root"/fixtures/sample/crds/* crds
  for file in *_test.go; do
    sed 's|../../fixtures/sample/crds|crds|' "$file" >edited && mv edited "$file"
  done
  go mod init example.com/stranger
  go get "$module@$version"
  go mod tidy

  go install "$module/cmd/seatrial@$version"
  "$GOBIN/seatrial" version | grep -F "$version"
  go test -run TestFixed .
  conform
  go test -tags demo -run TestRacy . | grep 'seatrial: check no-duplicates failed'
}

git clone --quiet "$root" "$work/repository"
git -C "$work/repository" tag "$stamp.git"
(
  export GOPRIVATE=$module GIT_CONFIG_COUNT=1
  export GIT_CONFIG_KEY_0="url.file://$work/repository.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
  use "$stamp.git"
)

versions=$work/proxy/$module/@v
mkdir -p "$versions"
git -C "$work/repository" archive --prefix="$module@$stamp.zip/" -o "$versions/$stamp.zip.zip" HEAD -- . ':!test/operators'
cp "$work/repository/go.mod" "$versions/$stamp.zip.mod"
printf '{"Version":"%s"}\n' "$stamp.zip" >"$versions/$stamp.zip.info"
echo "$stamp.zip" >"$versions/list"
(
  GOPROXY="file://$work/proxy,$(go env GOPROXY)"
  export GOPROXY GONOSUMDB=$module
  use "$stamp.zip"
)
