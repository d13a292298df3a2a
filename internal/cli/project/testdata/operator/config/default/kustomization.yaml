namespace: widgets
resources: [operator.yaml]
configMapGenerator:
  - {name: settings, literals: [greeting=hello]}
