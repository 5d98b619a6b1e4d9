# This stands for a resource of any operator that your cluster runs. Only the annotation is for rollout-watch.
apiVersion: example.com/v1
kind: Database
metadata:
  name: main
  annotations:
    rollout-watch/wave: "-1"
spec:
  version: 17
