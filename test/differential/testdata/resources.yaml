# The resources that cases can name, each with a small valid object.
cm: {apiVersion: v1, kind: ConfigMap, plural: configmaps}
secret: {apiVersion: v1, kind: Secret, plural: secrets}
sa: {apiVersion: v1, kind: ServiceAccount, plural: serviceaccounts}
ns: {apiVersion: v1, kind: Namespace, plural: namespaces, cluster: true}
node: {apiVersion: v1, kind: Node, plural: nodes, cluster: true}
endpoints: {apiVersion: v1, kind: Endpoints, plural: endpoints}
quota: {apiVersion: v1, kind: ResourceQuota, plural: resourcequotas}
limits: {apiVersion: v1, kind: LimitRange, plural: limitranges}
event: {apiVersion: v1, kind: Event, plural: events, object: {involvedObject: {kind: Pod, name: p, namespace: $ns}, reason: Started}}
newevent:
  apiVersion: events.k8s.io/v1
  kind: Event
  plural: events
  object: {eventTime: "2020-01-01T00:00:00.000000Z", regarding: {kind: Pod, name: p, namespace: $ns}, reason: Started, action: Start, type: Normal, reportingController: example.com/c, reportingInstance: c-1}
pod: {apiVersion: v1, kind: Pod, plural: pods, object: {spec: &pod {containers: [{name: c, image: "app:1"}]}}}
svc: {apiVersion: v1, kind: Service, plural: services, object: {spec: {selector: &labels {app: a}, ports: [{port: 80}]}}}
pvc: {apiVersion: v1, kind: PersistentVolumeClaim, plural: persistentvolumeclaims, object: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
pv: {apiVersion: v1, kind: PersistentVolume, plural: persistentvolumes, cluster: true, object: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}}
deploy:
  apiVersion: apps/v1
  kind: Deployment
  plural: deployments
  object: &workload {spec: {selector: {matchLabels: *labels}, template: &template {metadata: {labels: *labels}, spec: *pod}}}
rs: {apiVersion: apps/v1, kind: ReplicaSet, plural: replicasets, object: *workload}
sts: {apiVersion: apps/v1, kind: StatefulSet, plural: statefulsets, object: *workload}
ds: {apiVersion: apps/v1, kind: DaemonSet, plural: daemonsets, object: *workload}
rc: {apiVersion: v1, kind: ReplicationController, plural: replicationcontrollers, object: {spec: {template: *template}}}
podtemplate: {apiVersion: v1, kind: PodTemplate, plural: podtemplates, object: {template: *template}}
revision: {apiVersion: apps/v1, kind: ControllerRevision, plural: controllerrevisions, object: {revision: 1, data: {a: b}}}
job: {apiVersion: batch/v1, kind: Job, plural: jobs, object: &job {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "app:1"}]}}}}}
cronjob: {apiVersion: batch/v1, kind: CronJob, plural: cronjobs, object: {spec: {schedule: "0 0 1 1 *", jobTemplate: *job}}}
lease: {apiVersion: coordination.k8s.io/v1, kind: Lease, plural: leases}
role: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, plural: roles, object: &role {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
clusterrole: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, plural: clusterroles, cluster: true, object: *role}
binding: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, plural: rolebindings, object: {roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: User, name: u}]}}
clusterbinding: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, plural: clusterrolebindings, cluster: true, object: {roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: User, name: $ns}]}}
ingress: {apiVersion: networking.k8s.io/v1, kind: Ingress, plural: ingresses, object: {spec: {defaultBackend: {service: {name: s, port: {number: 80}}}}}}
ingressclass: {apiVersion: networking.k8s.io/v1, kind: IngressClass, plural: ingressclasses, cluster: true, object: {spec: {controller: example.com/c}}}
netpol: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, plural: networkpolicies}
slice: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, plural: endpointslices, object: {addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}], ports: [{port: 80}]}}
pdb: {apiVersion: policy/v1, kind: PodDisruptionBudget, plural: poddisruptionbudgets, object: {spec: {minAvailable: 1, selector: {matchLabels: *labels}}}}
hpa: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, plural: horizontalpodautoscalers, object: &hpa {spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}}}
hpa1: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, plural: horizontalpodautoscalers, object: *hpa}
class: {apiVersion: storage.k8s.io/v1, kind: StorageClass, plural: storageclasses, cluster: true, object: {provisioner: example.com/p}}
csidriver: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, plural: csidrivers, cluster: true}
priority: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, plural: priorityclasses, cluster: true, object: {value: 10}}
runtimeclass: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, plural: runtimeclasses, cluster: true, object: {handler: h}}
validating:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  plural: validatingwebhookconfigurations
  cluster: true
  object: &hooks {webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: $ns, name: s}}, rules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings]}]}]}
mutating: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, plural: mutatingwebhookconfigurations, cluster: true, object: *hooks}
crd:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  plural: customresourcedefinitions
  cluster: true
  object: {spec: {group: $ns.example.com, scope: Namespaced, names: {kind: Item, plural: items}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
item: {apiVersion: $ns.example.com/v1, kind: Item, plural: items}
gadget: {apiVersion: example.com/v1, kind: Gadget, plural: gadgets, object: {spec: {size: 1}}}
gadget2: {apiVersion: example.com/v2, kind: Gadget, plural: gadgets, object: {spec: {size: 1}}}
blob: {apiVersion: example.com/v1, kind: Blob, plural: blobs}
realm: {apiVersion: example.com/v1, kind: Realm, plural: realms, cluster: true}
preset: {apiVersion: example.org/v1, kind: Preset, plural: presets}
preset2: {apiVersion: example.org/v2, kind: Preset, plural: presets}
policy:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  plural: validatingadmissionpolicies
  cluster: true
  object: {spec: {validations: [{expression: "true"}], matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings]}]}}}
policybinding: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, plural: validatingadmissionpolicybindings, cluster: true, object: {spec: {policyName: none, validationActions: [Deny]}}}
csinode: {apiVersion: storage.k8s.io/v1, kind: CSINode, plural: csinodes, cluster: true, object: {spec: {drivers: []}}}
attachment: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, plural: volumeattachments, cluster: true, object: {spec: {attacher: a, nodeName: one, source: {persistentVolumeName: v}}}}
capacity: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, plural: csistoragecapacities, object: {storageClassName: c}}
attributes: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, plural: volumeattributesclasses, cluster: true, object: {driverName: d, parameters: {k: v}}}
deviceclass: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, plural: deviceclasses, cluster: true, object: {spec: {}}}
deviceclaim: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, plural: resourceclaims, object: {spec: &devices {devices: {requests: [{name: r, exactly: {deviceClassName: c}}]}}}}
devicetemplate: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, plural: resourceclaimtemplates, object: {spec: {spec: *devices}}}
