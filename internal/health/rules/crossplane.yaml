# The conventions read Ready and Synced. Synced is also false while a resource waits for one that it refers to, which a
# cloud may take many minutes to make. Both conditions stay true while an update is tried in the background.
- apiVersion: "*.crossplane.io/*"
  grace: 10m
- apiVersion: "*.upbound.io/*"
  <<: &resource
    retrying: status.isFalse('LastAsyncOperation')
    busy: status.reason('Ready') == 'Creating' && !status.isFalse('Synced')
    hidesUpdates: "true"
    grace: 10m
- apiVersion: "*.crossplane.io/*"
  when: has(spec.forProvider)
  <<: *resource
# Composites and claims are in their authors' own groups, and so are the resources of other providers.
- apiVersion: "*/*"
  when: >-
    ['crossplane', 'compositionRef', 'compositionSelector', 'compositionUpdatePolicy', 'compositeDeletePolicy', 'forProvider'].exists(f, f in spec)
  <<: *resource

# A package is unhealthy until its pods are up.
- apiVersion: pkg.crossplane.io/v1
  kinds: [Provider, Configuration, Function]
  retrying: status.isFalse('Healthy')
  current: status.isTrue('Installed') && status.isTrue('Healthy')
  grace: 10m

- apiVersion: "*.crossplane.io/*"
  kinds: &settings [ProviderConfig, ClusterProviderConfig, ProviderConfigUsage, StoreConfig]
  configuration: true
- apiVersion: "*.upbound.io/*"
  kinds: *settings
  configuration: true
- apiVersion: "*.crossplane.io/*"
  kinds: [Composition, CompositionRevision, EnvironmentConfig, DeploymentRuntimeConfig, ControllerConfig, ImageConfig]
  configuration: true
