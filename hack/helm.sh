#!/bin/sh
# Takes a chart with hooks through its whole life. Run it under seatrial exec --jobs=succeed.
set -eux
chart=$(dirname "$0")/chart
helm install web "$chart" --wait --timeout 2m
helm upgrade web "$chart" --wait --timeout 2m
helm test web --timeout 2m
test "$(kubectl get deployment web -o 'jsonpath={.status.availableReplicas} {..image}')" = "1 web:2"
helm uninstall web --wait --timeout 2m
test "$(kubectl get deployments,jobs -o 'jsonpath={.items[*].metadata.name} {.items[*].status.succeeded}')" = \
  "post-delete post-install post-upgrade 1 1 1"
