{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      containers:
        - {name: kube-rbac-proxy, args: [--upstream]}
        - name: main
          command: [/operator, run]
          args: [--config=/etc/widgets/config.yaml, --home=$(POD_NAMESPACE), --token=$(TOKEN), "--level=${LEVEL:=2}"]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: token}}}
          volumeMounts:
            - {name: config, mountPath: /etc/widgets}
            - {name: certs, mountPath: /certs/}
      volumes:
        - {name: config, configMap: {name: config}}
        - {name: certs, secret: {secretName: made-by-cert-manager}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: console}, spec: {template: {spec: {containers: [{name: web}]}}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: serving}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: operator}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets, labels: {part: operator}}
rules: [{apiGroups: [sample.seatrial.dev], resources: [widgets], verbs: ["*"]}]
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: operator}
subjects: [{kind: ServiceAccount, name: operator}, {kind: ServiceAccount, name: console, namespace: other}]
---
{apiVersion: v1, kind: Service, metadata: {name: hooks}, spec: {selector: {app: operator}, ports: [{port: 443}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: console}, spec: {selector: {app: console}, ports: [{port: 443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
  - {name: own.example.com, clientConfig: {service: {name: hooks}}}
  - {name: other.example.com, clientConfig: {service: {name: console}}}
