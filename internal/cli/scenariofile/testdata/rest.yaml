# The steps and assertions that scale.yaml lacks.
version: 1
name: everything else
explore: false
horizon: 1m
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: c, finalizers: [example.com/f]}}
waivers:
  - {check: no-leaks, kind: Secret, fields: [data], reason: kept on purpose}
steps:
  - hold: {verbs: create, object: Deployment}
  - concurrently:
      - create: widget.yaml
      - delete: ConfigMap/default/c
  - expect: {object: Deployment/w, gone: true}
  - expect: {object: ConfigMap/c, terminating: true, orphaned: true, finalizer: example.com/f}
  - heal: {}
  - until: {object: deployments.apps/w, ready: true, ownedBy: Widget/w}
  - delete: {object: {kind: Pod, childOf: Widget/w}, gracePeriodSeconds: 0}
  - advance: 10s
  - expect: {list: {kind: Pod, labels: {app: w}}, count: 1, ready: true, terminating: false}
  - pods: {object: Widget/w, state: unready}
  - expect: {object: Deployment/w, ready: false}
  - updateStatus: {object: Widget/w, patch: {status: {phase: Odd}}}
  - settle
  - expect: {object: Widget/w, contains: {status: {phase: Odd}}}
