# One pod of the next release. The Service "web" sends it a share of the traffic, and this one reaches it alone.
apiVersion: v1
kind: Service
metadata:
  name: web-canary
spec:
  selector: {app: web, track: canary}
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-canary
spec:
  selector:
    matchLabels: {app: web, track: canary}
  template:
    metadata:
      labels: {app: web, track: canary}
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
