# syncedResourceVersion starts with the generation that was last synced, and a failure leaves it as it was. The pause
# between tries doubles from 1s to 7m, so the grace ends just after the eighth try.
- apiVersion: external-secrets.io/v1
  kinds: [ExternalSecret, PushSecret]
  hidesUpdates: >-
    spec.?refreshPolicy.orValue('') == 'CreatedOnce' ||
    spec.?refreshPolicy.orValue('') != 'OnChange' && spec.?refreshInterval.orValue('').matches('^(0+[a-z]*)+$')
  observed: >-
    status.syncedResourceVersion.startsWith(string(metadata.generation) + '-') || status.isFalse('Ready') ||
    spec.?refreshPolicy.orValue('') == 'CreatedOnce' ||
    spec.?refreshPolicy.orValue('') != 'OnChange' && spec.?refreshInterval.orValue('').matches('^(0+[a-z]*)+$')
  <<: &ready
    retrying: status.isFalse('Ready')
    current: status.isTrue('Ready')
    grace: 2m15s
    maxBackoff: 7m
- apiVersion: external-secrets.io/v1
  kinds: [SecretStore, ClusterSecretStore]
  <<: *ready

# Older releases keep a history of conditions, in which the last one counts.
- apiVersion: external-secrets.io/v1
  kinds: [ClusterExternalSecret, ClusterPushSecret]
  retrying: size(status.failedNamespaces) > 0
  current: status.conditions[size(status.conditions) - 1].type == 'Ready' && status.isTrue('Ready')
  message: status.failedNamespaces.map(n, n.namespace + ' (' + n.reason + ')').join(', ')

- apiVersion: generators.external-secrets.io/v1alpha1
  configuration: true
