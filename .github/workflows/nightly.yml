name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  campaign:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        target:
          - field-trial
          - bugs
          - no-alarms
          - determinism
          - keeper-campaign
          - test-kubebuilder
          - test-tutorial
          - cross
          - fuzz-real
          - fuzz-inputs
          - fuzz-server
    env:
      SEATRIAL_PAGES: ${{ github.workspace }}/.cache/pages
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
      - run: make ${{ matrix.target }}
      - name: Keep the reports, and the files that replay them
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          include-hidden-files: true
          path: |
            .cache/pages
            **/testdata/seatrial
            **/testdata/fuzz
            **/testdata/rapid
