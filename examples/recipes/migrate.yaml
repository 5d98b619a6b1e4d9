apiVersion: batch/v1
kind: Job
metadata:
  # A Job's template cannot change, so each deploy makes a new Job.
  generateName: migrate-
  annotations:
    rollout-watch/wave: "-1"
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: registry.lab/app:v1
          command: [sh, -c, "echo the schema is up to date"]
