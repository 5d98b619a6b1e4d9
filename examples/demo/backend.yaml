# More workloads for the README's picture: one that is ready at once, and one that takes its time.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: registry.lab/app:v2
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
spec:
  replicas: 4
  serviceName: cache
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: registry.lab/app:v2
          readinessProbe:
            httpGet: {port: 8080}
            initialDelaySeconds: 3
            periodSeconds: 1
