# Elastic Cloud on Kubernetes. Health is red until the first pods are up. It is yellow while shards lack replicas, and on
# a single node it stays so.
- apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  inProgress: status.phase in ['ApplyingChanges', 'MigratingData']
  busy: status.phase == 'MigratingData'
  retrying: status.phase in ['Invalid', 'Stalled'] || status.health == 'red'
  current: status.phase == 'Ready' && status.health == 'green'
  background: status.phase == 'Ready' && status.health == 'yellow'
  message: "'its phase is ' + status.phase + ' and its health ' + status.health"
  grace: 5m
- apiVersion: "*.k8s.elastic.co/*"
  grace: 10m
