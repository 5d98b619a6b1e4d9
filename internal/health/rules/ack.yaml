# AWS Controllers for Kubernetes. A terminal error lasts until the spec is changed.
- apiVersion: "*.services.k8s.aws/*"
  failed: status.isTrue('ACK.Terminal')
  retrying: status.isTrue('ACK.Recoverable')
  current: status.isTrue('ACK.ResourceSynced') || status.isTrue('ACK.Adopted') && !status.isFalse('ACK.ResourceSynced')
  busy: status.isFalse('ACK.ResourceSynced')
  message: status.conditions.filter(c, c.type in ['ACK.Terminal', 'ACK.Recoverable'] && c.status == 'True')[0].message
  # What it refers to in AWS may take minutes to come.
  grace: 10m
