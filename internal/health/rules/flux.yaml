# Flux follows kstatus, which the conventions read. Ready is false after any failed try, whatever its reason is called.
- apiVersion: "*.toolkit.fluxcd.io/*"
  inProgress: &working status.reason('Ready') in ['DependencyNotReady', 'Progressing']
  busy: *working
  failed: status.isTrue('Stalled')
  retrying: status.isFalse('Ready')
  # A Kustomization or HelmRelease also fails while its source is being fetched.
  grace: 3m

# Its conditions are written before the rest of its status, so Ready can come before the inventory.
- apiVersion: kustomize.toolkit.fluxcd.io/*
  kind: Kustomization
  inProgress: >-
    status.reason('Ready') in ['DependencyNotReady', 'Progressing'] ||
    status.isTrue('Ready') && status.lastAttemptedRevision != status.lastAppliedRevision
  busy: *working
  failed: status.isTrue('Stalled')
  retrying: status.isFalse('Ready')
  grace: 3m

# Nothing reconciles a repository of type oci.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  failed: status.isTrue('Stalled')
  retrying: status.isFalse('Ready') && status.reason('Ready') != 'Progressing'
  current: spec.?type.orValue('') == 'oci' || status.isTrue('Ready') && !status.isTrue('Reconciling')
  grace: 3m

- apiVersion: notification.toolkit.fluxcd.io/v1beta3
  kinds: [Alert, Provider]
  configuration: true
