# The application of every recipe. The image is busybox, from the registry of test/cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  LOG_LEVEL: info
---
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
  selector:
    matchLabels: {app: web, track: stable}
  template:
    metadata:
      labels: {app: web, track: stable}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: registry.lab/app:v1
          envFrom:
            - configMapRef: {name: web}
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
