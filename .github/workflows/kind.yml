name: kind
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      SEATRIAL_KIND_LOGS: ${{ github.workspace }}/kind-logs
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make test-kind
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: kind-logs
          path: kind-logs
