#!/bin/sh
# Scaffolds Kubebuilder's Memcached operator in a temporary folder, and judges it with one command. It accepts
# the scaffold's own findings, plants two bugs that must be found, and runs the test that seatrial init writes.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SEATRIAL_PAGES="$work/pages" PATH="$work/bin:$PATH"

GOBIN="$work/bin" go install -C "$root" ./cmd/seatrial
GOBIN="$work/bin" go install sigs.k8s.io/kubebuilder/v4@v4.16.0
mkdir "$work/memcached"
cd "$work/memcached"
kubebuilder init --domain example.com --repo example.com/memcached
kubebuilder create api --group cache --version v1alpha1 --kind Memcached \
  --plugins=deploy-image/v1-alpha --image=memcached:1.6

# The scaffold has findings of its own. For one, two objects get Deployments with the same selector.
cp -R . "$work/before"
seatrial conform || [ $? -eq 1 ]
diff -r -x testdata . "$work/before"
seatrial conform --accept
seatrial conform

controller=internal/controller/memcached_controller.go

# plant edits the controller with a sed script, and expects the check to fail.
plant() {
  printf '\n=== Planted: %s\n' "$1"
  sed "$3" "$work/before/$controller" >"$controller"
  if cmp -s "$controller" "$work/before/$controller"; then
    echo "the edit changed nothing: the scaffold is not the expected one" >&2
    exit 1
  fi
  seatrial conform >"$work/report" || true
  cat "$work/report"
  grep -q "seatrial: check $2 failed" "$work/report"
  cp "$work/before/$controller" "$controller"
}

plant "a failed create of the Deployment is not retried" same-outcome \
  '/Failed to create new Deployment/,/return/s/return ctrl.Result{}, err/return ctrl.Result{}, nil/'
plant "the Deployment has no owner reference" no-leaks \
  's/err := ctrl.SetControllerReference(memcached, dep, r.Scheme); err != nil/err := error(nil); err != nil/'

seatrial init
go mod edit -require github.com/seatrial-dev/seatrial@v0.0.0 -replace "github.com/seatrial-dev/seatrial=$root"
go mod tidy
SEATRIAL_DERIVE=off go test ./test/seatrial
printf '\nThe scaffold was judged, both planted bugs were found, and the starting test passes.\n'
