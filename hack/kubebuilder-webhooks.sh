#!/bin/sh
# Scaffolds a Kubebuilder project with defaulting, validating and conversion webhooks, and runs
# its envtest suites under the seatrial command in $1. The scaffold's webhooks are empty, so each
# is given one thing to do, and one spec shows that the cluster calls all three.
set -eu
seatrial=$1
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOBIN="$work/bin" go install sigs.k8s.io/kubebuilder/v4@v4.16.0
mkdir "$work/project"
cd "$work/project"
kubebuilder() { "$work/bin/kubebuilder" "$@"; }
kubebuilder init --domain example.com --repo example.com/project
kubebuilder create api --group ship --version v1 --kind Frigate --resource --controller --make=false
kubebuilder create api --group ship --version v2 --kind Frigate --resource --controller=false --make=false
kubebuilder create webhook --group ship --version v1 --kind Frigate --defaulting --programmatic-validation --conversion --spoke v2
make manifests

# fill puts a statement in the place of one of the scaffold's TODO comments.
fill() {
  grep -q "TODO(user): $2" "$1" || { echo "$1 is not the expected scaffold" >&2; exit 1; }
  sed "s|// TODO(user): $2.*|$3|" "$1" >"$work/filled" && cp "$work/filled" "$1"
}
hooks=internal/webhook/v1
fill $hooks/frigate_webhook.go 'fill in your defaulting' 'obj.Spec.Foo = new("defaulted")'
fill $hooks/frigate_webhook.go 'fill in your validation logic upon object creation' 'if obj.Name == "bad" { return nil, context.Canceled }'
fill api/v2/frigate_conversion.go 'Implement conversion logic from v1 to v2' 'dst.Spec.Foo = new("converted")'
cp "$root/hack/kubebuilder_webhooks_test.go.txt" $hooks/called_test.go
go test -exec "'$seatrial' exec --" ./internal/...
