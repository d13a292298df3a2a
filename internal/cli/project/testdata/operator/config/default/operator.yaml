{apiVersion: v1, kind: Namespace, metadata: {name: widgets}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  template:
    spec:
      containers:
        - name: manager
          args: [run, --quiet, --manner=sound]
          env: [{name: GREETING, value: hello}]
          volumeMounts: [{name: settings, mountPath: /etc/widgets}]
      volumes: [{name: settings, configMap: {name: settings}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
  - {apiGroups: ["", apps, sample.seatrial.dev], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: operator}
subjects: [{kind: ServiceAccount, name: default, namespace: widgets}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: election}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: election}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: election}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.sample.seatrial.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: operator, namespace: widgets, path: /validate}}
    rules: [{apiGroups: [sample.seatrial.dev], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
