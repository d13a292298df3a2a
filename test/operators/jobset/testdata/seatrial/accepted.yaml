# The findings of Seatrial that this project has chosen to live with. Commit this file.
# Give each a reason. Delete a line, and its finding fails again.
version: 1
accepted:
  - test: TestJobSet
    check: no-panic
    harm: stuck
    kind: JobSet
    fields: ["a panic in controllers.dnsHostnamesEnabled"]
    after:
      - the story edit (JobSet spec.network)
    reason: "real: the rule that makes spec.network immutable does not forbid its removal (jobset_types.go:130), defaults are set only on create (jobset_webhook.go:93), and jobset_controller.go:1155 dereferences it"
