# The recipe writes web.yaml and secret.env beside this file.
resources: [web.yaml]
labels:
  - pairs: {tier: web}
    includeTemplates: true
secretGenerator:
  - name: web
    envs: [secret.env]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        template:
          spec:
            containers:
              - name: app   # kubectl names the container after the image
                envFrom:
                  - secretRef: {name: web}
                readinessProbe:
                  httpGet: {path: /, port: 8080}
                  periodSeconds: 1
