# Bind this as well as watch.yaml and apply.yaml to install and upgrade Helm releases, which Helm keeps in Secrets.
# Hooks, --atomic, uninstall and objects that a chart drops also need the verb delete on the chart's kinds.
# For the check command alone, watch.yaml with get and list on Secrets is enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-watch-helm
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, delete]
