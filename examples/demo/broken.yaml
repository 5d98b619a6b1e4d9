# The next release, which crashes on start: it needs a database migration that nobody ran.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app: web
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: registry.lab/app:v2
          env:
            - name: SCHEMA_VERSION
              value: "42"
          command:
            - sh
            - -c
            - |
              echo "connecting to the database"
              echo "FATAL: schema version $SCHEMA_VERSION is unknown"
              exit 3
          readinessProbe:
            httpGet:
              port: 8080
            periodSeconds: 1
            timeoutSeconds: 5
