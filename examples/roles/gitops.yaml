# With watch.yaml, enough to wait for a commit in Flux or Argo CD. It changes nothing and reads no Secret.
# Bind it in the namespace of the Kustomization or Application, and both Roles in each namespace that this deploys to.
#
#   kubectl apply -n flux-system -f gitops.yaml
#   kubectl create rolebinding ci-gitops -n flux-system --role=rollout-watch-gitops --serviceaccount=NAMESPACE:ci
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-watch-gitops
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmrepositories, helmcharts]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # For a HelmRelease's valuesFrom.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
