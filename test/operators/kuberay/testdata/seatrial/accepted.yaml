# The findings of Seatrial that this project has chosen to live with. Commit this file.
# Give each a reason. Delete a line, and its finding fails again.
version: 1
accepted:
  - test: TestRayCluster
    check: no-wrong-delete
    harm: lost
    kind: Pod
    in: ray.(*RayClusterReconciler).reconcilePods
    after:
      - a lost reply to delete Pod in ray.(*RayClusterReconciler).reconcilePods
    reason: "real: a delete is expected only if it succeeds (raycluster_controller.go:825), and a terminating Pod counts as running (line 739), so the retry deletes another worker"
  - test: TestRayCluster
    check: no-duplicates
    harm: duplicated
    kind: Pod
    in: ray.(*RayClusterReconciler).createHeadPod
    after:
      - a lost reply to create Pod in ray.(*RayClusterReconciler).createHeadPod
      - a lag
    reason: "real: the head Pod is expected only after a create that succeeds (raycluster_controller.go:1179), and Pods are listed before the expectation is checked (lines 582 and 597). Two heads stop the controller (line 646)"
  - test: TestRayCluster
    check: no-duplicates
    harm: duplicated
    kind: Pod
    in: ray.(*RayClusterReconciler).createWorkerPod
    after:
      - a lost reply to create Pod in ray.(*RayClusterReconciler).createWorkerPod
    reason: "intended: a surplus worker is deleted again (raycluster_controller.go:818)"
  - test: TestRayCluster
    check: same-outcome
    harm: lost
    kind: Pod
    fields: [missing after an undo]
    after:
      - the story undo (RayCluster spec.suspend)
    reason: "real: only an explicit false resumes a suspended cluster (raycluster_controller.go:1511)"
  - test: TestRayCluster
    check: no-panic
    harm: stuck
    kind: RayCluster
    fields: ["a panic in ray.(*RayClusterReconciler).reconcilePods"]
    after:
      - the story bad-value (RayCluster spec.workerGroupSpecs.maxReplicas)
      - the story bad-value (RayCluster spec.workerGroupSpecs.numOfHosts)
    reason: "real: the CRD admits a negative count, and raycluster_controller.go:816 then indexes past the last Pod"
  - test: TestRayCluster
    check: same-outcome
    harm: leaked
    kind: Pod
    fields: [left after an edit]
    after:
      - the story undo (RayCluster spec.workerGroupSpecs.groupName)
      - the story edit (RayCluster spec.workerGroupSpecs.suspend)
      - the story edit (RayCluster spec.workerGroupSpecs)
      - the story edit (RayCluster spec.workerGroupSpecs.template.spec)
      - the story edit (RayCluster spec.headGroupSpec.template.spec)
      - the story undo (RayCluster spec.workerGroupSpecs)
      - the story bad-value (RayCluster spec.workerGroupSpecs.groupName)
    reason: "real: only the groups in the spec are reconciled (raycluster_controller.go:650), so the Pods of a group that was removed or renamed stay"
  - test: TestRayCluster
    check: same-outcome
    harm: leaked
    kind: Service
    fields: [left after an edit]
    after:
      - the story edit (RayCluster spec.headGroupSpec.headService)
      - the story edit (RayCluster spec.headGroupSpec.serviceType)
      - the story undo (RayCluster spec.workerGroupSpecs.numOfHosts)
      - the story edit (RayCluster spec.headGroupSpec.headService.apiVersion)
      - the story edit (RayCluster spec.headGroupSpec.headService.status)
      - the story edit (RayCluster spec.headGroupSpec.headService.spec)
      - the story edit (RayCluster spec.headGroupSpec.headService.kind)
      - the story edit (RayCluster spec.headGroupSpec.headService.metadata)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.conditions)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.loadBalancer)
      - the story edit (RayCluster spec.headGroupSpec.headService.metadata.namespace)
      - the story edit (RayCluster spec.headGroupSpec.headService.metadata.labels)
      - the story edit (RayCluster spec.headGroupSpec.headService.metadata.annotations)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.conditions.status)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.conditions.observedGeneration)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.loadBalancer.ingress)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.loadBalancer.ingress.ports)
      - the story edit (RayCluster spec.headGroupSpec.headService.status.loadBalancer.ingress.ipMode)
    reason: "intended: a head Service that exists is left as it is (raycluster_controller.go:446)"
  - test: TestRayCluster
    check: same-outcome
    harm: leaked
    kind: Role
    fields: [left after an edit]
    after:
      - the story undo (RayCluster spec.enableInTreeAutoscaling)
    reason: "intended: with autoscaling off, nothing is done about the autoscaler's Role (raycluster_controller.go:1709), which goes with the cluster"
  - test: TestRayCluster
    check: same-outcome
    harm: leaked
    kind: Ingress
    fields: [left after an edit]
    after:
      - the story undo (RayCluster spec.headGroupSpec.enableIngress)
    reason: "real: with the Ingress turned off, raycluster_controller.go:357 does nothing, so the head stays exposed"
  - test: TestRayCluster
    check: same-outcome
    harm: wrong
    fields: [an edit is ignored]
    after:
      - the story edit (RayCluster spec.workerGroupSpecs.groupName)
      - the story edit (RayCluster spec.workerGroupSpecs.template.metadata.annotations)
      - the story edit (RayCluster spec.workerGroupSpecs.rayStartParams)
      - the story edit (RayCluster spec.headGroupSpec.rayStartParams)
      - the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.image)
      - the story edit (RayCluster spec.headGroupSpec.template.spec.containers.image)
      - the story edit (RayCluster spec.workerGroupSpecs.template.metadata.labels)
      - the story edit (RayCluster spec.enableInTreeAutoscaling)
      - the story edit (RayCluster spec.headServiceAnnotations)
      - the story edit (RayCluster spec.headGroupSpec.template.metadata.annotations)
      - the story edit (RayCluster spec.workerGroupSpecs.labels)
      - the story edit (RayCluster spec.headGroupSpec.template.metadata.labels)
      - the story edit (RayCluster spec.headGroupSpec.labels)
    reason: "intended: Pods that exist are counted and never compared with their template (raycluster_controller.go:748)"
  - test: TestRayCluster
    check: honest-status
    harm: wrong
    kind: RayCluster
    fields: [ready during a rollout]
    after:
      - the story rollout-held (RayCluster spec.workerGroupSpecs)
    reason: "real: raycluster_controller.go:1446 sets the state to ready, and Pods that are not ready never set it back"
  - test: TestRayCluster
    check: same-outcome
    harm: wrong
    fields: [an edit of a child is not undone]
    after:
      - the story repair-edited (Service spec.ports.targetPort)
    reason: "intended: a head Service that exists is left as it is (raycluster_controller.go:446)"
  - test: TestRayCluster
    check: honest-status
    harm: wrong
    kind: RayCluster
    fields: [ready before it is applied]
    after:
      - the story observed-generation (RayCluster)
    reason: "real: raycluster_controller.go:1425 copies the generation even after a failed reconcile, and the state stays ready"
  - {test: TestRayCluster, check: same-outcome, harm: leaked, kind: Pod, fields: [left after an edit], after: [the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers), the story edit (RayCluster spec.headGroupSpec.template.spec.containers)], reason: "intended: a spec without containers makes nothing, and Pods that exist are left as they are"}
  - {test: TestRayCluster, check: same-outcome, harm: wrong, fields: [an edit is ignored], after: [the story edit (RayCluster spec.headGroupSpec.template.spec.containers.name), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.name), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.command), the story edit (RayCluster spec.workerGroupSpecs.template.spec.tolerations), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.securityContext), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.restartPolicyRules), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.stdin), the story edit (RayCluster spec.workerGroupSpecs.template.spec.activeDeadlineSeconds), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.restartPolicy), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.env), the story edit (RayCluster spec.workerGroupSpecs.template.spec.nodeSelector), the story edit (RayCluster spec.workerGroupSpecs.template.spec.setHostnameAsFQDN), the story edit (RayCluster spec.headGroupSpec.template.spec.schedulerName), the story edit (RayCluster spec.workerGroupSpecs.template.spec.topologySpreadConstraints), the story edit (RayCluster spec.workerGroupSpecs.template.spec.terminationGracePeriodSeconds), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.securityContext), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.workingDir), the story edit (RayCluster spec.workerGroupSpecs.template.spec.hostnameOverride), the story edit (RayCluster spec.headGroupSpec.template.spec.activeDeadlineSeconds), the story edit (RayCluster spec.workerGroupSpecs.template.spec.schedulerName), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.imagePullPolicy), the story edit (RayCluster spec.workerGroupSpecs.template.spec.affinity), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.stdin), the story edit (RayCluster spec.workerGroupSpecs.template.spec.hostNetwork), the story edit (RayCluster spec.workerGroupSpecs.template.spec.resources), the story edit (RayCluster spec.workerGroupSpecs.template.spec.securityContext), the story edit (RayCluster spec.workerGroupSpecs.template.spec.hostPID), the story edit (RayCluster spec.workerGroupSpecs.template.spec.hostIPC), the story edit (RayCluster spec.headGroupSpec.template.spec.nodeSelector), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.ports), the story edit (RayCluster spec.headGroupSpec.template.spec.resources), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.tty), the story edit (RayCluster spec.workerGroupSpecs.template.spec.imagePullSecrets), the story edit (RayCluster spec.headGroupSpec.template.spec.securityContext), the story edit (RayCluster spec.headGroupSpec.template.spec.hostnameOverride), the story edit (RayCluster spec.workerGroupSpecs.template.spec.containers.command), the story edit (RayCluster spec.headGroupSpec.template.spec.imagePullSecrets), the story edit (RayCluster spec.workerGroupSpecs.template.spec.initContainers), the story edit (RayCluster spec.workerGroupSpecs.template.spec.nodeName), the story edit (RayCluster spec.headGroupSpec.template.spec.containers.resources.limits), the story edit (RayCluster spec.workerGroupSpecs.template.spec.shareProcessNamespace), the story edit (RayCluster spec.headGroupSpec.template.spec.containers), the story edit (RayCluster spec.headGroupSpec.template.spec.automountServiceAccountToken)], reason: "intended: Pods that exist are counted and never compared with their template (raycluster_controller.go:748)"}
