- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  # The phase stays healthy during hibernation, and for a moment after it.
  inProgress: status.isTrue('cnpg.io/hibernation') && metadata.?annotations[?'cnpg.io/hibernation'].orValue('') != 'on'
  retrying: status.phase.matches('(?i)unrecoverable|cannot|unable to|invalid|failing over')
  current: status.phase == 'Cluster in healthy state' && !status.isFalse('Ready')
  # These include restoring a backup and copying the data.
  busy: status.phase in ['Setting up primary', 'Creating a new replica']
  # A supervised update waits for a person to switch over, and a hibernated cluster has no pods.
  background: status.phase == 'Waiting for user action' || status.isTrue('cnpg.io/hibernation')
  message: "status.phase + (has(status.phaseReason) ? ': ' + status.phaseReason : '')"
  grace: 5m
- apiVersion: postgresql.cnpg.io/v1
  kind: Backup
  failed: status.phase == 'failed'
  current: status.phase == 'completed'
  busy: status.phase in ['started', 'running', 'finalizing']
- apiVersion: postgresql.cnpg.io/v1
  kinds: [Database, Publication, Subscription]
  # A failure leaves the generation as it was.
  observed: status.observedGeneration >= metadata.generation || status.applied == false
  retrying: status.applied == false
  current: status.applied
  message: status.message
  grace: 5m
- apiVersion: postgresql.cnpg.io/v1
  kinds: [ScheduledBackup, ImageCatalog, ClusterImageCatalog]
  configuration: true
