# Bind this as well as watch.yaml for gates that ask a Service; apply.yaml includes it. It allows a GET to any pod of
# the namespace. With --prometheus service/NAME.NAMESPACE:PORT, bind it in that namespace too, where services/proxy is enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-watch-gates
rules:
  - apiGroups: [""]
    resources: [services, services/proxy, pods/proxy]
    verbs: [get]
