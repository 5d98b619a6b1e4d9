# A healthy release. The image is busybox, from the registry of test/cluster.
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
          image: registry.lab/app:v1
          readinessProbe:
            httpGet:
              port: 8080
            periodSeconds: 1
            timeoutSeconds: 5
