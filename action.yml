name: Seatrial
description: Check a Kubernetes operator against faults, crashes and races
branding: {icon: anchor, color: blue}
inputs:
  args:
    description: Further arguments for seatrial conform, one on each line
    default: ""
  working-directory:
    description: The folder of the operator
    default: "."
outputs:
  reports:
    description: The folder with junit.xml, findings.sarif, report.html and summary.md
    value: ${{ steps.install.outputs.reports }}
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/seatrial.XXXXXX")
        echo "home=$home" >>"$GITHUB_OUTPUT"
        echo "reports=$home/reports" >>"$GITHUB_OUTPUT"
        GOBIN=$home GOTOOLCHAIN=auto GOWORK=off go install -C "$GITHUB_ACTION_PATH" ./cmd/seatrial
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SEATRIAL_HOME: ${{ steps.install.outputs.home }}
        SEATRIAL_ARGS: ${{ inputs.args }}
      run: |
        reports=$SEATRIAL_HOME/reports
        args=(--junit "$reports/junit.xml" --sarif "$reports/findings.sarif" --html "$reports/report.html" --summary "$reports/summary.md")
        while IFS= read -r line; do
          if [[ $line ]]; then args+=("$line"); fi
        done <<<"$SEATRIAL_ARGS"
        status=0
        GOTOOLCHAIN=auto "$SEATRIAL_HOME/seatrial" conform "${args[@]}" || status=$?
        if [[ -f $reports/summary.md ]]; then cat "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
