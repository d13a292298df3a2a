# The findings of Seatrial that this project has chosen to live with. Commit this file.
# Give each a reason. Delete a line, and its finding fails again.
version: 1
accepted:
  - test: TestManagedResource
    check: same-outcome
    harm: cosmetic
    kind: Database
    fields: ["metadata.annotations[crossplane.io/external-create-failed]"]
    after:
      - a lost reply to call create in crossplane.(*cloud).Create
      - an error on call create in crossplane.(*cloud).Create
    reason: "intended: managed/reconciler.go:1397 records when a create last failed, and that record is kept"
  - test: TestManagedResource
    check: finalizes
    harm: stuck
    kind: Database
    fields: [deletion in other-party]
    after:
      - the story other-party (Database finalizer)
    reason: "intended: managed/reconciler.go:1234 keeps the external resource until all other finalizers have gone"
  - test: TestManagedResource
    check: same-outcome
    harm: leaked
    kind: Secret
    fields: [left after an edit]
    after:
      - the story edit (Database spec.writeConnectionSecretToRef)
      - the story edit (Database spec.managementPolicies)
      - the story edit (Database spec.writeConnectionSecretToRef.name)
      - the story undo (Database spec.writeConnectionSecretToRef.name)
    reason: "intended: managed/api.go:160 writes only the Secret that is named now, and an earlier one goes with its owner"
