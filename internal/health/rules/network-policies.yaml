# These have conditions in their schema, which not every version or network plugin writes.
- apiVersion: cilium.io/v2
  kinds: [CiliumNetworkPolicy, CiliumClusterwideNetworkPolicy]
  <<: &optional
    retrying: status.isFalse('Valid')
    background: size(status.?conditions.orValue([])) == 0
    message: "size(status.?conditions.orValue([])) == 0 ? 'its network plugin has not reported on it' : ''"
- apiVersion: policy.networking.k8s.io/v1alpha1
  <<: *optional
