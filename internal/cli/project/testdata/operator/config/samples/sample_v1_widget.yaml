apiVersion: sample.seatrial.dev/v1
kind: Widget
metadata:
  name: w
spec:
  size: 1
