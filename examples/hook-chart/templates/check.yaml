# Copy this file and check-rbac.yaml into your own chart.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  annotations:
    helm.sh/hook: post-install,post-upgrade
    # A failed Job stays until the next run, with its log and termination message.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}-check
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: check
          image: {{ .Values.check.image | quote }}
          # Selecting by label needs no access to Helm's Secrets. Jobs are left out, so it cannot wait for itself.
          args:
            - deploy,sts,ds
            - --selector=app.kubernetes.io/instance={{ .Release.Name }}
            - --namespace={{ .Release.Namespace }}
            - --timeout={{ .Values.check.timeout }}
            - --report=text=/dev/termination-log
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
