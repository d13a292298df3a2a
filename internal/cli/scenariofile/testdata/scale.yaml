steps:
  - create: widget.yaml
  - expect:
      object: Deployment/w
      controlledBy: Widget/w
      contains: {spec: {replicas: 1}}
  - inject: {fault: timeout-stored, verbs: [update, patch], object: Deployment, times: 1}
  - update:
      object: Widget/w
      patch: {spec: {size: 3}}
  - heal
  - expect:
      object: Widget/w
      condition: {type: Ready, current: true}
  - rejected:
      update: {object: Widget/w, patch: {spec: {size: -1}}}
      reason: Invalid
      field: spec.size
  - restart
  - delete: {object: Widget/w, policy: Foreground}
  - expect: {list: Deployment, count: 0}
