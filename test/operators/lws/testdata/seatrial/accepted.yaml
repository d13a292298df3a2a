# The findings of Seatrial that this project has chosen to live with. Commit this file.
# Give each a reason. Delete a line, and its finding fails again.
version: 1
accepted:
  - test: TestLeaderWorkerSet
    check: no-duplicates
    harm: duplicated
    kind: ControllerRevision
    in: revision.CreateRevision
    after:
      - a lost reply to create ControllerRevision in revision.CreateRevision
      - a crash
      - an error on apply StatefulSet in controllers.(*LeaderWorkerSetReconciler).SSAWithStatefulset
      - a lag
      - a lost reply to apply StatefulSet in controllers.(*LeaderWorkerSetReconciler).SSAWithStatefulset
    reason: "real: until the StatefulSet names a revision, each retry makes another (leaderworkerset_controller.go:735), although revision_utils.go:136 says that only one should match"
  - test: TestLeaderWorkerSet
    check: same-outcome
    harm: wrong
    kind: LeaderWorkerSet
    fields: ["status.conditions[Available]", "status.conditions[Progressing]", status.readyReplicas]
    after:
      - a lag
    reason: "real: readiness is read from Pods (leaderworkerset_controller.go:461), which this controller does not watch (line 224), so a late Pod event wakes nothing"
  - test: TestLeaderWorkerSet
    check: converges
    harm: stuck
    fields: [refused for its name]
    after:
      - the story name (LeaderWorkerSet with the longest name)
    reason: "real: leaderworkerset_webhook.go:128 admits 63 characters, and the names and labels of Pods add to them"
  - test: TestLeaderWorkerSet
    check: no-panic
    harm: stuck
    kind: LeaderWorkerSet
    fields: ["a panic in webhooks.validateUpdateSubGroupPolicy"]
    after:
      - the story edit (LeaderWorkerSet spec.leaderWorkerTemplate.subGroupPolicy)
      - the story edit (LeaderWorkerSet spec.leaderWorkerTemplate.subGroupPolicy.subGroupPolicyType)
    reason: "real: subGroupSize is optional, and leaderworkerset_webhook.go:245 dereferences it"
  - test: TestLeaderWorkerSet
    check: no-sharing
    harm: lost
    fields: [what another party added is removed]
    after:
      - the story other-party (StatefulSet sidecar)
      - the story other-party (StatefulSet Pod annotation)
    reason: "intended: the edit restarts a worker, and the default policy then recreates the whole group (pod_controller.go:259)"
  - test: TestLeaderWorkerSet
    check: converges
    harm: stuck
    kind: Pod
    fields: [metadata.deletionTimestamp, metadata.finalizers]
    after:
      - the story bad-value (LeaderWorkerSet spec.leaderWorkerTemplate.workerTemplate.spec.containers.image)
    reason: "intended: the default policy recreates a group whenever one of its containers restarts (pod_controller.go:211)"
  - test: TestLeaderWorkerSet
    check: same-outcome
    harm: leaked
    kind: Service
    fields: [left after an edit]
    after:
      - the story edit (LeaderWorkerSet spec.networkConfig.subdomainPolicy)
    reason: "intended: leaderworkerset_controller.go:214 only creates the shared Service, which goes with its owner"
  - test: TestLeaderWorkerSet
    check: same-outcome
    harm: wrong
    fields: [an edit of a child is not undone]
    after:
      - the story repair-edited (StatefulSet spec.replicas)
    reason: "intended: the workers' StatefulSet is created once for each leader Pod, and never updated (pod_controller.go:188)"
  - test: TestLeaderWorkerSet
    check: same-outcome
    harm: wrong
    kind: StatefulSet
    fields: [an edit is applied in part]
    after:
      - the story edit (LeaderWorkerSet metadata.labels)
      - the story edit (LeaderWorkerSet metadata.annotations)
    reason: "intended: the workers' StatefulSet is created once for each leader Pod, and never updated (pod_controller.go:188)"
  - test: TestLeaderWorkerSet
    check: same-outcome
    harm: wrong
    kind: StatefulSet
    fields: [scaling restarts Pods]
    after:
      - the story edit (LeaderWorkerSet spec.leaderWorkerTemplate.size)
    reason: "intended: each Pod is told the size of its group by an annotation (pod_controller.go:416), so a new size needs new Pods"
