# What the keeper of commit 1bf6076 sent to create a database, and the record that it ended with.
# The owner had the UID ee9a34d1-b51c-446a-aea1-87d25dbed1f3. Users have such objects: never regenerate or edit this file.
---
apiVersion: apps/v1
data: {}
kind: ControllerRevision
metadata:
  name: database-ee9a34d1-b51c-446a-aea1-87d25dbed1f3-witness
  namespace: tenant-namespace
  ownerReferences:
  - apiVersion: sample.seatrial.dev/v1
    kind: Widget
    name: db
    uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
revision: 0
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/synced-for: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db-password
  namespace: tenant-namespace
  ownerReferences:
  - apiVersion: sample.seatrial.dev/v1
    blockOwnerDeletion: true
    controller: true
    kind: Widget
    name: db
    uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
stringData:
  password: from-the-old-release
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0},"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["list"]}]}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: tenant-namespace-db
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0},"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":0,"whenScaled":0},"replicas":0,"selector":{"matchLabels":{"db":0,"role":0}},"serviceName":0,"template":{"metadata":{"labels":{"db":0,"role":0}},"spec":{"containers":[{"image":"example.com/widget:1","name":"server","resources":{}}]}},"updateStrategy":{},"volumeClaimTemplates":[{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}},"status":{}}]}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db
  namespace: tenant-namespace
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
    whenScaled: Retain
  replicas: 1
  selector:
    matchLabels:
      db: db
      role: server
  serviceName: db-peers
  template:
    metadata:
      labels:
        db: db
        role: server
    spec:
      containers:
      - image: example.com/widget:1
        name: server
        resources: {}
  updateStrategy: {}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
    status: {}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0},"spec":{"ports":[{"name":"sql","port":3306}],"selector":{"db":0,"role":0}}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db
  namespace: tenant-namespace
spec:
  ports:
  - name: sql
    port: 3306
  selector:
    db: db
    role: server
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0},"spec":{"clusterIP":0,"ports":[{"name":"sql","port":3306}],"selector":{"db":0,"role":0}}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db-peers
  namespace: tenant-namespace
spec:
  clusterIP: None
  ports:
  - name: sql
    port: 3306
  selector:
    db: db
    role: server
---
apiVersion: v1
data:
  db.conf: default
  old: key
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"data":{"db.conf":0,"old":0},"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db-config
  namespace: tenant-namespace
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0},"spec":{"maxUnavailable":0,"selector":{"matchLabels":{"db":0,"role":0}}}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db
  namespace: tenant-namespace
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      db: db
      role: server
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0},"spec":{"template":{"metadata":{"labels":{"db":0,"role":0}},"spec":{"containers":[{"image":"example.com/widget:1","name":"schema","resources":{}}],"restartPolicy":0}}}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db-schema
  namespace: tenant-namespace
spec:
  template:
    metadata:
      labels:
        db: db
        role: schema
    spec:
      containers:
      - image: example.com/widget:1
        name: schema
        resources: {}
      restartPolicy: Never
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"labels":{"old":0},"name":0,"namespace":0},"spec":{"replicas":0,"selector":{"matchLabels":{"db":0,"role":0}},"strategy":{},"template":{"metadata":{"labels":{"db":0,"role":0}},"spec":{"containers":[{"env":[{"name":"OLD","value":"1"}],"image":"example.com/widget:1","livenessProbe":{"exec":{"command":["true"]}},"name":"pooler","resources":{}}],"nodeSelector":{"kubernetes.io/os":0}}}}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
    old: label
  name: db-pooler
  namespace: tenant-namespace
spec:
  replicas: 2
  selector:
    matchLabels:
      db: db
      role: pooler
  strategy: {}
  template:
    metadata:
      labels:
        db: db
        role: pooler
    spec:
      containers:
      - env:
        - name: OLD
          value: "1"
        image: example.com/widget:1
        livenessProbe:
          exec:
            command:
            - "true"
        name: pooler
        resources: {}
      nodeSelector:
        kubernetes.io/os: linux
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0},"spec":{"maxReplicas":0,"scaleTargetRef":{"apiVersion":0,"kind":0,"name":0}}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: db-pooler
  namespace: tenant-namespace
spec:
  maxReplicas: 10
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: db-pooler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0},"roleRef":{"apiGroup":0,"kind":0,"name":0},"subjects":[{"kind":"ServiceAccount","name":"default","namespace":"tenant-namespace"}]}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: tenant-namespace-db
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tenant-namespace-db
subjects:
- kind: ServiceAccount
  name: default
  namespace: tenant-namespace
---
apiVersion: v1
data:
  dashboard.json: '{}'
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"data":{"dashboard.json":0},"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
  name: tenant-namespace-db
  namespace: dashboard-namespace
---
apiVersion: v1
data:
  body: eyJvd25lciI6eyJ0cmFja2VyIjoiZGF0YWJhc2UiLCJncm91cCI6InNhbXBsZS5zZWF0cmlhbC5kZXYiLCJraW5kIjoiV2lkZ2V0IiwibmFtZXNwYWNlIjoidGVuYW50LW5hbWVzcGFjZSIsIm5hbWUiOiJkYiIsInVpZCI6ImVlOWEzNGQxLWI1MWMtNDQ2YS1hZWExLTg3ZDI1ZGJlZDFmMyJ9LCJyb2xlIjoidmVyc2lvbiIsImdlbmVyYXRpb24iOjEsInNlcXVlbmNlIjoxLCJjb25maXJtZWQiOnRydWUsImVudHJpZXMiOlt7ImtpbmQiOiJDb25maWdNYXAiLCJuYW1lc3BhY2UiOiJkYXNoYm9hcmQtbmFtZXNwYWNlIiwibmFtZSI6InRlbmFudC1uYW1lc3BhY2UtZGIiLCJ2ZXJzaW9uIjoidjEiLCJjcmVhdG9yIjoiZGF0YWJhc2UiLCJzdGFtcCI6MiwiYXBwbGllZCI6ImE4MjNiN2M0YmE1MzVmNGFjYjA0NDFiMDg1MzIxYWU2IiwibWFuaWZlc3QiOnsiYXBpVmVyc2lvbiI6InYxIiwiZGF0YSI6eyJkYXNoYm9hcmQuanNvbiI6Int9In0sImtpbmQiOiJDb25maWdNYXAiLCJtZXRhZGF0YSI6eyJuYW1lIjoidGVuYW50LW5hbWVzcGFjZS1kYiIsIm5hbWVzcGFjZSI6ImRhc2hib2FyZC1uYW1lc3BhY2UifX19LHsia2luZCI6IkNvbmZpZ01hcCIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UiLCJuYW1lIjoiZGItY29uZmlnIiwidmVyc2lvbiI6InYxIiwiY3JlYXRvciI6ImRhdGFiYXNlIiwic3RhbXAiOjIsImFwcGxpZWQiOiJmMDY1OWI4OWEzMjBiM2IxMjhjZjhmYzhjZmY4MTQ4NSIsIm1hbmlmZXN0Ijp7ImFwaVZlcnNpb24iOiJ2MSIsImRhdGEiOnsiZGIuY29uZiI6ImRlZmF1bHQiLCJvbGQiOiJrZXkifSwia2luZCI6IkNvbmZpZ01hcCIsIm1ldGFkYXRhIjp7Im5hbWUiOiJkYi1jb25maWciLCJuYW1lc3BhY2UiOiJ0ZW5hbnQtbmFtZXNwYWNlIn19fSx7ImtpbmQiOiJTZXJ2aWNlIiwibmFtZXNwYWNlIjoidGVuYW50LW5hbWVzcGFjZSIsIm5hbWUiOiJkYiIsInZlcnNpb24iOiJ2MSIsImNyZWF0b3IiOiJkYXRhYmFzZSIsInN0YW1wIjoyLCJhcHBsaWVkIjoiZmZmZmYzMzlkNDBiMGQ3NWRiNjRlM2RhZDA4ZGM3MTYiLCJtYW5pZmVzdCI6eyJhcGlWZXJzaW9uIjoidjEiLCJraW5kIjoiU2VydmljZSIsIm1ldGFkYXRhIjp7Im5hbWUiOiJkYiIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UifSwic3BlYyI6eyJwb3J0cyI6W3sibmFtZSI6InNxbCIsInBvcnQiOjMzMDZ9XSwic2VsZWN0b3IiOnsiZGIiOiJkYiIsInJvbGUiOiJzZXJ2ZXIifX19fSx7ImtpbmQiOiJTZXJ2aWNlIiwibmFtZXNwYWNlIjoidGVuYW50LW5hbWVzcGFjZSIsIm5hbWUiOiJkYi1wZWVycyIsInZlcnNpb24iOiJ2MSIsImNyZWF0b3IiOiJkYXRhYmFzZSIsInN0YW1wIjoyLCJhcHBsaWVkIjoiMWI2NzAwN2FmODgzOTBkYzU5Y2MxMGFmNDc3MzVlM2IiLCJtYW5pZmVzdCI6eyJhcGlWZXJzaW9uIjoidjEiLCJraW5kIjoiU2VydmljZSIsIm1ldGFkYXRhIjp7Im5hbWUiOiJkYi1wZWVycyIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UifSwic3BlYyI6eyJjbHVzdGVySVAiOiJOb25lIiwicG9ydHMiOlt7Im5hbWUiOiJzcWwiLCJwb3J0IjozMzA2fV0sInNlbGVjdG9yIjp7ImRiIjoiZGIiLCJyb2xlIjoic2VydmVyIn19fX0seyJncm91cCI6ImFwcHMiLCJraW5kIjoiRGVwbG95bWVudCIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UiLCJuYW1lIjoiZGItcG9vbGVyIiwidmVyc2lvbiI6InYxIiwiY3JlYXRvciI6ImRhdGFiYXNlIiwic3RhbXAiOjIsImFwcGxpZWQiOiJhOTJmZWYxNWJhZjA0YWM1OWZkY2QyZmZiZDliOGFmMyIsIm1hbmlmZXN0Ijp7ImFwaVZlcnNpb24iOiJhcHBzL3YxIiwia2luZCI6IkRlcGxveW1lbnQiLCJtZXRhZGF0YSI6eyJsYWJlbHMiOnsib2xkIjoibGFiZWwifSwibmFtZSI6ImRiLXBvb2xlciIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UifSwic3BlYyI6eyJyZXBsaWNhcyI6Miwic2VsZWN0b3IiOnsibWF0Y2hMYWJlbHMiOnsiZGIiOiJkYiIsInJvbGUiOiJwb29sZXIifX0sInN0cmF0ZWd5Ijp7fSwidGVtcGxhdGUiOnsibWV0YWRhdGEiOnsibGFiZWxzIjp7ImRiIjoiZGIiLCJyb2xlIjoicG9vbGVyIn19LCJzcGVjIjp7ImNvbnRhaW5lcnMiOlt7ImVudiI6W3sibmFtZSI6Ik9MRCIsInZhbHVlIjoiMSJ9XSwiaW1hZ2UiOiJleGFtcGxlLmNvbS93aWRnZXQ6MSIsImxpdmVuZXNzUHJvYmUiOnsiZXhlYyI6eyJjb21tYW5kIjpbInRydWUiXX19LCJuYW1lIjoicG9vbGVyIiwicmVzb3VyY2VzIjp7fX1dLCJub2RlU2VsZWN0b3IiOnsia3ViZXJuZXRlcy5pby9vcyI6ImxpbnV4In19fX19fSx7Imdyb3VwIjoiYXBwcyIsImtpbmQiOiJTdGF0ZWZ1bFNldCIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UiLCJuYW1lIjoiZGIiLCJ2ZXJzaW9uIjoidjEiLCJjcmVhdG9yIjoiZGF0YWJhc2UiLCJzdGFtcCI6MiwiYXBwbGllZCI6IjI1NTc0NmRjMDNhYWVhN2NkNjU2NmU4NGEwNzFjNGE2IiwibWFuaWZlc3QiOnsiYXBpVmVyc2lvbiI6ImFwcHMvdjEiLCJraW5kIjoiU3RhdGVmdWxTZXQiLCJtZXRhZGF0YSI6eyJuYW1lIjoiZGIiLCJuYW1lc3BhY2UiOiJ0ZW5hbnQtbmFtZXNwYWNlIn0sInNwZWMiOnsicGVyc2lzdGVudFZvbHVtZUNsYWltUmV0ZW50aW9uUG9saWN5Ijp7IndoZW5EZWxldGVkIjoiRGVsZXRlIiwid2hlblNjYWxlZCI6IlJldGFpbiJ9LCJyZXBsaWNhcyI6MSwic2VsZWN0b3IiOnsibWF0Y2hMYWJlbHMiOnsiZGIiOiJkYiIsInJvbGUiOiJzZXJ2ZXIifX0sInNlcnZpY2VOYW1lIjoiZGItcGVlcnMiLCJ0ZW1wbGF0ZSI6eyJtZXRhZGF0YSI6eyJsYWJlbHMiOnsiZGIiOiJkYiIsInJvbGUiOiJzZXJ2ZXIifX0sInNwZWMiOnsiY29udGFpbmVycyI6W3siaW1hZ2UiOiJleGFtcGxlLmNvbS93aWRnZXQ6MSIsIm5hbWUiOiJzZXJ2ZXIiLCJyZXNvdXJjZXMiOnt9fV19fSwidXBkYXRlU3RyYXRlZ3kiOnt9LCJ2b2x1bWVDbGFpbVRlbXBsYXRlcyI6W3sibWV0YWRhdGEiOnsibmFtZSI6ImRhdGEifSwic3BlYyI6eyJhY2Nlc3NNb2RlcyI6WyJSZWFkV3JpdGVPbmNlIl0sInJlc291cmNlcyI6eyJyZXF1ZXN0cyI6eyJzdG9yYWdlIjoiMUdpIn19fSwic3RhdHVzIjp7fX1dfX19LHsiZ3JvdXAiOiJhdXRvc2NhbGluZyIsImtpbmQiOiJIb3Jpem9udGFsUG9kQXV0b3NjYWxlciIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UiLCJuYW1lIjoiZGItcG9vbGVyIiwidmVyc2lvbiI6InYyIiwiY3JlYXRvciI6ImRhdGFiYXNlIiwic3RhbXAiOjIsImFwcGxpZWQiOiJkYTYwZDkyMmMyYmE0Nzk5Mjc4MjU3MzI0ZTEyYmJkNiIsIm1hbmlmZXN0Ijp7ImFwaVZlcnNpb24iOiJhdXRvc2NhbGluZy92MiIsImtpbmQiOiJIb3Jpem9udGFsUG9kQXV0b3NjYWxlciIsIm1ldGFkYXRhIjp7Im5hbWUiOiJkYi1wb29sZXIiLCJuYW1lc3BhY2UiOiJ0ZW5hbnQtbmFtZXNwYWNlIn0sInNwZWMiOnsibWF4UmVwbGljYXMiOjEwLCJzY2FsZVRhcmdldFJlZiI6eyJhcGlWZXJzaW9uIjoiYXBwcy92MSIsImtpbmQiOiJEZXBsb3ltZW50IiwibmFtZSI6ImRiLXBvb2xlciJ9fX19LHsiZ3JvdXAiOiJiYXRjaCIsImtpbmQiOiJKb2IiLCJuYW1lc3BhY2UiOiJ0ZW5hbnQtbmFtZXNwYWNlIiwibmFtZSI6ImRiLXNjaGVtYSIsInZlcnNpb24iOiJ2MSIsImNyZWF0b3IiOiJkYXRhYmFzZSIsInN0YW1wIjoyLCJhcHBsaWVkIjoiOTZmZDExMzg1MjhjOWIxMmI1OTE5YWRkMDc1MzNjMzYiLCJtYW5pZmVzdCI6eyJhcGlWZXJzaW9uIjoiYmF0Y2gvdjEiLCJraW5kIjoiSm9iIiwibWV0YWRhdGEiOnsibmFtZSI6ImRiLXNjaGVtYSIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UifSwic3BlYyI6eyJ0ZW1wbGF0ZSI6eyJtZXRhZGF0YSI6eyJsYWJlbHMiOnsiZGIiOiJkYiIsInJvbGUiOiJzY2hlbWEifX0sInNwZWMiOnsiY29udGFpbmVycyI6W3siaW1hZ2UiOiJleGFtcGxlLmNvbS93aWRnZXQ6MSIsIm5hbWUiOiJzY2hlbWEiLCJyZXNvdXJjZXMiOnt9fV0sInJlc3RhcnRQb2xpY3kiOiJOZXZlciJ9fX19fSx7Imdyb3VwIjoicG9saWN5Iiwia2luZCI6IlBvZERpc3J1cHRpb25CdWRnZXQiLCJuYW1lc3BhY2UiOiJ0ZW5hbnQtbmFtZXNwYWNlIiwibmFtZSI6ImRiIiwidmVyc2lvbiI6InYxIiwiY3JlYXRvciI6ImRhdGFiYXNlIiwic3RhbXAiOjIsImFwcGxpZWQiOiI1NWY2ODZkZTIyYzc4Y2NhZDcwMzY4YTFhZGZhZDQwZiIsIm1hbmlmZXN0Ijp7ImFwaVZlcnNpb24iOiJwb2xpY3kvdjEiLCJraW5kIjoiUG9kRGlzcnVwdGlvbkJ1ZGdldCIsIm1ldGFkYXRhIjp7Im5hbWUiOiJkYiIsIm5hbWVzcGFjZSI6InRlbmFudC1uYW1lc3BhY2UifSwic3BlYyI6eyJtYXhVbmF2YWlsYWJsZSI6MSwic2VsZWN0b3IiOnsibWF0Y2hMYWJlbHMiOnsiZGIiOiJkYiIsInJvbGUiOiJzZXJ2ZXIifX19fX0seyJncm91cCI6InJiYWMuYXV0aG9yaXphdGlvbi5rOHMuaW8iLCJraW5kIjoiQ2x1c3RlclJvbGUiLCJuYW1lIjoidGVuYW50LW5hbWVzcGFjZS1kYiIsInZlcnNpb24iOiJ2MSIsImNyZWF0b3IiOiJkYXRhYmFzZSIsInN0YW1wIjoyLCJhcHBsaWVkIjoiODdiMWE2ODkyODk5NTgzMjViZjI5ZGEzMmE3ZTkzMjgiLCJtYW5pZmVzdCI6eyJhcGlWZXJzaW9uIjoicmJhYy5hdXRob3JpemF0aW9uLms4cy5pby92MSIsImtpbmQiOiJDbHVzdGVyUm9sZSIsIm1ldGFkYXRhIjp7Im5hbWUiOiJ0ZW5hbnQtbmFtZXNwYWNlLWRiIn0sInJ1bGVzIjpbeyJhcGlHcm91cHMiOlsiIl0sInJlc291cmNlcyI6WyJwb2RzIl0sInZlcmJzIjpbImxpc3QiXX1dfX0seyJncm91cCI6InJiYWMuYXV0aG9yaXphdGlvbi5rOHMuaW8iLCJraW5kIjoiQ2x1c3RlclJvbGVCaW5kaW5nIiwibmFtZSI6InRlbmFudC1uYW1lc3BhY2UtZGIiLCJ2ZXJzaW9uIjoidjEiLCJjcmVhdG9yIjoiZGF0YWJhc2UiLCJzdGFtcCI6MiwiYXBwbGllZCI6IjM2OGIxNGZiOWQ0MjNhN2NkZTk4YmVhZWRjZTNiMzVlIiwibWFuaWZlc3QiOnsiYXBpVmVyc2lvbiI6InJiYWMuYXV0aG9yaXphdGlvbi5rOHMuaW8vdjEiLCJraW5kIjoiQ2x1c3RlclJvbGVCaW5kaW5nIiwibWV0YWRhdGEiOnsibmFtZSI6InRlbmFudC1uYW1lc3BhY2UtZGIifSwicm9sZVJlZiI6eyJhcGlHcm91cCI6InJiYWMuYXV0aG9yaXphdGlvbi5rOHMuaW8iLCJraW5kIjoiQ2x1c3RlclJvbGUiLCJuYW1lIjoidGVuYW50LW5hbWVzcGFjZS1kYiJ9LCJzdWJqZWN0cyI6W3sia2luZCI6IlNlcnZpY2VBY2NvdW50IiwibmFtZSI6ImRlZmF1bHQiLCJuYW1lc3BhY2UiOiJ0ZW5hbnQtbmFtZXNwYWNlIn1dfX1dfQ==
  format: MQ==
  header: eyJyZWNvcmQiOiJkYXRhYmFzZS1lZTlhMzRkMS1iNTFjLTQ0NmEtYWVhMS04N2QyNWRiZWQxZjMtZzEiLCJzYXZlIjoyLCJwYXJ0cyI6MSwic2hhMjU2IjoiYjQ5ODhjMjMxNmU3NmUxNWM3NTcyN2YyNDcyNzJjMGUzNmE1MzhmZDZkYmEyMmExNDIwZmMwMDAwYTAwYTk4MiJ9
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/owners: '[{"tracker":"database","group":"sample.seatrial.dev","kind":"Widget","namespace":"tenant-namespace","name":"db","uid":"ee9a34d1-b51c-446a-aea1-87d25dbed1f3"}]'
  finalizers:
  - keeper.seatrial.dev/record
  labels:
    keeper.seatrial.dev/owner-uid: ee9a34d1-b51c-446a-aea1-87d25dbed1f3
    keeper.seatrial.dev/tracker: database
  name: database-ee9a34d1-b51c-446a-aea1-87d25dbed1f3-g1
  namespace: own-namespace
type: keeper.seatrial.dev/record
