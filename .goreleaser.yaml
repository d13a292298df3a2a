# The command takes its version from the tag, through Go's build information.
version: 2
project_name: seatrial
builds:
  - main: ./cmd/seatrial
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs/*]
    format_overrides:
      - goos: windows
        formats: [zip]
checksum:
  name_template: checksums.txt
release:
  draft: true
  github: {owner: seatrial-dev, name: seatrial}
