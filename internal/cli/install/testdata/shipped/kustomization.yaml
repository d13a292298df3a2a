namespace: widgets
namePrefix: my-
resources: [all.yaml]
configMapGenerator:
  - {name: config, literals: ["config.yaml=workers: 2"]}
secretGenerator:
  - {name: token, literals: [token=hunter2]}
