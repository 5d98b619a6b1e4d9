# statusReplicas reads "ready/all". A sidecar has no pods of its own, and older releases count none for a DaemonSet.
- apiVersion: opentelemetry.io/v1beta1
  kind: OpenTelemetryCollector
  current: >-
    spec.mode == 'sidecar' ||
    status.scale.statusReplicas.split('/')[0] == status.scale.statusReplicas.split('/')[1] && status.scale.statusReplicas != '0/0'
  background: size(status) > 0 && status.?scale.?statusReplicas.orValue('0/0') == '0/0'
  message: status.scale.statusReplicas + ' replicas are ready'
- apiVersion: opentelemetry.io/v1alpha1
  kind: Instrumentation
  configuration: true
