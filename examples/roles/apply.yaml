# Bind this as well as watch.yaml to apply manifests. List the kinds that yours hold.
# --cleanup-on-fail, --recreate, --prune and the delete command also need the verb delete.
# So does --rollback-on-failure, on pods, to free a StatefulSet that is stuck behind a broken one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-watch-apply
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, create, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [services, configmaps]
    verbs: [get, create, patch]
  # Without these two, a Service that a deploy disconnects goes unnoticed.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  # Without these two, so does a route outside the manifest that loses its backend.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list]
  # For gates, and to ask a pod whether it listens on a Service's port. This allows a GET to any pod of the namespace.
  - apiGroups: [""]
    resources: [pods/proxy, services/proxy]
    verbs: [get]
