# Bind this as well as watch.yaml and apply.yaml or helm.yaml for --canary. Add secrets to the third rule if your
# manifests hold them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-watch-canary
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  # These three show which labels the canary must not have.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
