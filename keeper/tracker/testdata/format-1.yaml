# Records and ownership marks in format 1, for the Widget default/owner at generation 2.
# Users have these in their clusters: never regenerate or edit this file.
---
apiVersion: v1
data:
  body: H4sIAAAAAAAA/5SRMa/bIBSF/8uZyVOwMXZYO3dth6rDxVxHyDamgPOGyP+9Qm0qVUr10g0Qh/N93Du298AJ5o6SaJzrEjNz5ASBa9r2CINMa1z4LTOV5Gl5c3yDwOyDg8FX765cIBBo5RxpZBg4nmhfHqcwv2sEdl8zk1Jq6s/6NF56Pimy08na7nzqG8mydZemvzgcAmlbavjGKfstVCIOnKjUjZECmX/sHGqjFBi3MPm0soMpaWcBDiV5zjDf7g/YT/XO9TPFj3jzHjllduwg/vQb3CQEcqE1wjQCFOPiayHaQU+XdpSdtZ0cWMquUdIpOzRa20GdIbBS8BPnUj+bov/y96NPAFcu5KhQDTzDeiZwHIf4f9t3tq9pcqP7QVrdMresJql63ZKkpht007IeP9R8+MwwkHXEr3n/AvyH8PfjZwAAAP//Fzvz+McCAAA=
  format: MQ==
  header: eyJyZWNvcmQiOiJrZWVwZXItZjQ0NGY3MDYtYzk3ZS00YWJmLWJiNTAtNzIxZTEzZDkyNzlkLWcxIiwic2F2ZSI6MiwicGFydHMiOjEsImVuY29kaW5nIjoiZ3ppcCIsInNoYTI1NiI6IjMzZDQ5ZWQ2OWIzYjRiOGY5NGQyMzk5YzZhYjkyZWEyNzRjNWZkMGNmYWIwNmM1YjFmYjdkOThiN2JmNDVmM2UifQ==
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  finalizers:
  - keeper.seatrial.dev/record
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
    keeper.seatrial.dev/tracker: keeper
  name: keeper-f444f706-c97e-4abf-bb50-721e13d9279d-g1
  namespace: home
type: keeper.seatrial.dev/record
---
apiVersion: v1
data:
  body: eyJvd25lciI6eyJ0cmFja2VyIjoia2VlcGVyIiwiZ3JvdXAiOiJzYW1wbGUuc2VhdHJpYWwuZGV2Iiwia2luZCI6IldpZGdldCIsIm5hbWVzcGFjZSI6ImRlZmF1bHQiLCJuYW1lIjoib3duZXIiLCJ1aWQiOiJmNDQ0ZjcwNi1jOTdlLTRhYmYtYmI1MC03MjFlMTNkOTI3OWQifSwicm9sZSI6InZlcnNpb24iLCJnZW5lcmF0aW9uIjoyLCJzZXF1ZW5jZSI6MiwiY29uZmlybWVkIjp0cnVlLCJlbnRyaWVzIjpbeyJraW5kIjoiQ29uZmlnTWFwIiwibmFtZXNwYWNlIjoiZGVmYXVsdCIsIm5hbWUiOiJkcm9wcGVkIiwidmVyc2lvbiI6InYxIiwic3RhbXAiOjEwLCJkcm9wcGVkIjp0cnVlLCJtYW5pZmVzdCI6eyJhcGlWZXJzaW9uIjoidjEiLCJraW5kIjoiQ29uZmlnTWFwIiwibWV0YWRhdGEiOnsibmFtZSI6ImRyb3BwZWQiLCJuYW1lc3BhY2UiOiJkZWZhdWx0In19fSx7ImtpbmQiOiJDb25maWdNYXAiLCJuYW1lc3BhY2UiOiJkZWZhdWx0IiwibmFtZSI6InBlbmRpbmciLCJ2ZXJzaW9uIjoidjEiLCJwZW5kaW5nIjp0cnVlLCJzdGFtcCI6MTJ9LHsia2luZCI6IkNvbmZpZ01hcCIsIm5hbWVzcGFjZSI6ImRlZmF1bHQiLCJuYW1lIjoidG9tYnN0b25lZCIsInZlcnNpb24iOiJ2MSIsImNyZWF0b3IiOiJzaXRlIiwic3RhbXAiOjExLCJkZWxldGVkIjp0cnVlfSx7ImtpbmQiOiJDb25maWdNYXAiLCJuYW1lc3BhY2UiOiJkZWZhdWx0IiwibmFtZSI6IndlYiIsInZlcnNpb24iOiJ2MSIsImNvbXBvbmVudCI6eyJuYW1lIjoid2ViIiwidHlwZSI6InNlcnZpY2UiLCJkZXBlbmRzT24iOlsiZGIiXSwiaW5wdXRzIjpbImluIl0sIm91dHB1dHMiOlsib3V0Il0sInJldmlzaW9uIjoia2VlcGVyLWY0NDRmNzA2LWM5N2UtNGFiZi1iYjUwLTcyMWUxM2Q5Mjc5ZC0zZTFjYjgwNWMxODMwMTdlIn0sInJv
  format: MQ==
  header: eyJyZWNvcmQiOiJrZWVwZXItZjQ0NGY3MDYtYzk3ZS00YWJmLWJiNTAtNzIxZTEzZDkyNzlkLWcyIiwic2F2ZSI6NiwicGFydHMiOjIsInNoYTI1NiI6ImY4OWVlNjY1YjA4ZDA4NmE1MjViODEzY2M0YzU3NGViMjI5ZGNiNGMyNmNmN2YwMWE0YWMxZmE2OTBjNThlOWYifQ==
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  finalizers:
  - keeper.seatrial.dev/record
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
    keeper.seatrial.dev/tracker: keeper
  name: keeper-f444f706-c97e-4abf-bb50-721e13d9279d-g2
  namespace: home
type: keeper.seatrial.dev/record
---
apiVersion: v1
data:
  body: bGUiOiJ3b3JrbG9hZCIsInRyYWl0IjoiY29uZmlnIiwiY3JlYXRvciI6InNpdGUiLCJzdGFtcCI6MTAsImFwcGxpZWQiOiI3NjQwN2VmN2VkMDAwYWQ2ZmZhMGIzODgwZGQ2NmQwNSIsIm1hbmlmZXN0Ijp7ImFwaVZlcnNpb24iOiJ2MSIsImRhdGEiOnsiayI6IjIiLCJvbGQiOiJ2In0sImtpbmQiOiJDb25maWdNYXAiLCJtZXRhZGF0YSI6eyJuYW1lIjoid2ViIiwibmFtZXNwYWNlIjoiZGVmYXVsdCJ9fX1dfQ==
  format: MQ==
  header: eyJyZWNvcmQiOiJrZWVwZXItZjQ0NGY3MDYtYzk3ZS00YWJmLWJiNTAtNzIxZTEzZDkyNzlkLWcyIiwic2F2ZSI6NiwicGFydHMiOjIsInNoYTI1NiI6ImY4OWVlNjY1YjA4ZDA4NmE1MjViODEzY2M0YzU3NGViMjI5ZGNiNGMyNmNmN2YwMWE0YWMxZmE2OTBjNThlOWYifQ==
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  finalizers:
  - keeper.seatrial.dev/record
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
    keeper.seatrial.dev/tracker: keeper
  name: keeper-f444f706-c97e-4abf-bb50-721e13d9279d-g2.6-f89ee665-1
  namespace: home
type: keeper.seatrial.dev/record-part
---
apiVersion: v1
data:
  body: KLUv/UQAwwAVCAAi0zYgQGeqAHmM7HQZoq7Fp0V4rqcPdAtPllAMEPExmHPOjQiTwTRNO+9MjqxmLKl3bht4cS2pJ3T34DpWXoYzYymNJckBAbhyHAaSsNac0dYh7mB1+2tiXKuljs5OyOqY8PPSyoXIavg8SD6KLh8XV2B5Dj4BUoEa+pMT3soLfJq711j95pFWk1vCjqQhhRcOVhgGRSmcsqs4SxDFwWBureWsbi9hpW4S696sPmIjdGehleeX9gisbvAxVo7eCM0+OfcQ4U10FrI6Jh65WFk+/ozV8gxi5bSklocHj6UMAGFLg81MsPQloHEgaIuqmEHGNMK4f+mD4WsI9owaXPPynVEvHzRl
  format: MQ==
  header: eyJyZWNvcmQiOiJrZWVwZXItZjQ0NGY3MDYtYzk3ZS00YWJmLWJiNTAtNzIxZTEzZDkyNzlkLWxpZmVsb25nIiwic2F2ZSI6MiwicGFydHMiOjEsImVuY29kaW5nIjoienN0ZCIsInNoYTI1NiI6IjFkMTA0MWRlOTdhNWRlODY3NDVkMzZlYjAyN2MyMTI3YmFjZjkxODdkYTQzNjA3ZWM5ZmFlOGQyMmQ3MzAxYTEifQ==
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  finalizers:
  - keeper.seatrial.dev/record
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
    keeper.seatrial.dev/tracker: keeper
  name: keeper-f444f706-c97e-4abf-bb50-721e13d9279d-lifelong
  namespace: home
type: keeper.seatrial.dev/record
---
apiVersion: v1
data:
  body: KLUv/UQArwAlCABiEzgfUGd0AIDCgEGYHpDpPvsNTEzUCBZo1ACLSH02MzPDCQmChGK2d80znayUhTkUlTAGhOt4ioCs95blHYlTR0MeZa3NicBcm+Zcp4TdERGzMz9pbehzsoLMPGm89pCTv5SBFNRTjIJ76khRvKEFAfZSUutMCnBrbdEA8320zryT76TxRujWzJfUOiUMl3UsEFFXxyoMxbmCcS0pvpZXEIzFJEnCmBnGx4lZPo05NPNfq/dNm052boBRwMxwxoOTocOBbNE67XdwWZt2zVwfag1Otq//wcz2h9es44jZfiKoowsAGVa0l0GUFiMSNww6thHIdLA1e4ptckZWjBpy85KYUYC5oso=
  format: MQ==
  header: eyJyZWNvcmQiOiJrZWVwZXItZjQ0NGY3MDYtYzk3ZS00YWJmLWJiNTAtNzIxZTEzZDkyNzlkLXJldmlzaW9ucyIsInNhdmUiOjIsInBhcnRzIjoxLCJlbmNvZGluZyI6InpzdGQiLCJzaGEyNTYiOiI5OWEyODI1YjU5OGVhNzI5NWFkOGE0N2JkOGMwMzQzNmUzM2MxMzRhZmEyYjVhZjEzYjI0YWYxYjZkNTI2MTg1In0=
kind: Secret
metadata:
  annotations:
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  finalizers:
  - keeper.seatrial.dev/record
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
    keeper.seatrial.dev/tracker: keeper
  name: keeper-f444f706-c97e-4abf-bb50-721e13d9279d-revisions
  namespace: home
type: keeper.seatrial.dev/record
---
apiVersion: apps/v1
data:
  image: a
kind: ControllerRevision
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"data":{"image":0},"kind":0,"metadata":{"name":0,"namespace":0},"revision":0}'
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
  name: keeper-f444f706-c97e-4abf-bb50-721e13d9279d-3e1cb805c183017e
  namespace: home
revision: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
  name: dropped
  namespace: default
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"data":{"k":0},"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
  name: forever
  namespace: default
---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
  name: superseded
  namespace: default
---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
  name: tombstoned
  namespace: default
---
apiVersion: v1
data:
  k: "2"
  old: v
kind: ConfigMap
metadata:
  annotations:
    keeper.seatrial.dev/last-applied-fields: '{"apiVersion":0,"data":{"k":0,"old":0},"kind":0,"metadata":{"name":0,"namespace":0}}'
    keeper.seatrial.dev/owners: '[{"tracker":"keeper","group":"sample.seatrial.dev","kind":"Widget","namespace":"default","name":"owner","uid":"f444f706-c97e-4abf-bb50-721e13d9279d"}]'
  labels:
    keeper.seatrial.dev/owner-uid: f444f706-c97e-4abf-bb50-721e13d9279d
  name: web
  namespace: default
