# Enough to watch rollouts in one namespace and explain their failures. It changes nothing and reads no Secret.
# For a custom resource, add get, list and watch on it.
#
#   kubectl apply -f watch.yaml
#   kubectl create rolebinding ci-watch --role=rollout-watch --serviceaccount=NAMESPACE:ci
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-watch
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log, resourcequotas]
    verbs: [get]
  # Without this, a pod that crashes until another release's Service is up gets no extra time.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
