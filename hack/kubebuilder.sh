#!/bin/sh
# Scaffolds Kubebuilder's Memcached operator in a temporary folder and explores it
# unchanged. Then it plants two bugs, one at a time, and each must be found.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SEATRIAL_PAGES="$work/pages" SEATRIAL_DIR="$work/replays"

GOBIN="$work/bin" go install sigs.k8s.io/kubebuilder/v4@v4.16.0
mkdir "$work/memcached"
cd "$work/memcached"
"$work/bin/kubebuilder" init --domain example.com --repo example.com/memcached
"$work/bin/kubebuilder" create api --group cache --version v1alpha1 --kind Memcached \
  --plugins=deploy-image/v1-alpha --image=memcached:1.6

mkdir explore
cp "$root/hack/kubebuilder_test.go.txt" explore/explore_test.go
go mod edit -require github.com/seatrial-dev/seatrial@v0.0.0 -replace "github.com/seatrial-dev/seatrial=$root"
go mod tidy
go test -v ./explore

controller=internal/controller/memcached_controller.go
cp "$controller" "$work/original.go"

# plant edits the controller with a sed script, and expects the check to fail.
plant() {
  printf '\n=== Planted: %s\n' "$1"
  sed "$3" "$work/original.go" >"$controller"
  if cmp -s "$controller" "$work/original.go"; then
    echo "the edit changed nothing: the scaffold is not the expected one" >&2
    exit 1
  fi
  rm -rf "$SEATRIAL_DIR"
  go test ./explore >"$work/report" 2>&1 || true
  cat "$work/report"
  grep -q "seatrial: check $2 failed" "$work/report"
}

plant "a failed create of the Deployment is not retried" same-outcome \
  '/Failed to create new Deployment/,/return/s/return ctrl.Result{}, err/return ctrl.Result{}, nil/'
plant "the Deployment has no owner reference" no-leaks \
  's/err := ctrl.SetControllerReference(memcached, dep, r.Scheme); err != nil/err := error(nil); err != nil/'
printf '\nThe scaffold passes, and both planted bugs were found.\n'
