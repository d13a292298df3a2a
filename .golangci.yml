version: "2"
run:
  tests: true
  build-tags: [real, demo, kind, browser]
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Under internal/, a folder imports only those before it in this order:
    # kube, inject, cluster, backend, engine, cli, testutil. Tests may import anything.
    depguard:
      rules:
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          deny: [{pkg: github.com/seatrial-dev/seatrial/internal/, desc: it is not an earlier layer}]
          allow:
            - github.com/seatrial-dev/seatrial/internal/kube
        inject:
          list-mode: lax
          files: ["**/internal/inject/**", "!$test"]
          deny: [{pkg: github.com/seatrial-dev/seatrial/internal/, desc: it is not an earlier layer}]
          allow:
            - github.com/seatrial-dev/seatrial/internal/kube
            - github.com/seatrial-dev/seatrial/internal/inject
        cluster:
          list-mode: lax
          files: ["**/internal/cluster/**", "!$test"]
          deny: [{pkg: github.com/seatrial-dev/seatrial/internal/, desc: it is not an earlier layer}]
          allow:
            - github.com/seatrial-dev/seatrial/internal/kube
            - github.com/seatrial-dev/seatrial/internal/inject
            - github.com/seatrial-dev/seatrial/internal/cluster
        backend:
          list-mode: lax
          files: ["**/internal/backend/**", "!$test"]
          deny: [{pkg: github.com/seatrial-dev/seatrial/internal/, desc: it is not an earlier layer}]
          allow:
            - github.com/seatrial-dev/seatrial/internal/kube
            - github.com/seatrial-dev/seatrial/internal/inject
            - github.com/seatrial-dev/seatrial/internal/cluster
            - github.com/seatrial-dev/seatrial/internal/backend
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny: [{pkg: github.com/seatrial-dev/seatrial/internal/, desc: it is not an earlier layer}]
          allow:
            - github.com/seatrial-dev/seatrial/internal/kube
            - github.com/seatrial-dev/seatrial/internal/inject
            - github.com/seatrial-dev/seatrial/internal/cluster
            - github.com/seatrial-dev/seatrial/internal/backend
            - github.com/seatrial-dev/seatrial/internal/engine
        testutil:
          list-mode: lax
          files: ["!**/internal/testutil/**", "!**/bench/**", "!$test"]
          deny: [{pkg: github.com/seatrial-dev/seatrial/internal/testutil, desc: it is for tests only}]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
