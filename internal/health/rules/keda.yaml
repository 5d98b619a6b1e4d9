# Active says whether there is load, and is unknown until the first poll. Fallback says that a trigger keeps failing.
# Paused is also true if only scaling in or out is paused, and then the triggers are still polled.
- apiVersion: keda.sh/v1alpha1
  kinds: [ScaledObject, ScaledJob]
  retrying: >-
    (!status.isTrue('Paused') || metadata.?annotations.orValue({}).exists(name, name.contains('/paused-scale-'))) &&
    (status.isFalse('Ready') || status.isTrue('Fallback') || status.reason('Ready') == 'PartialTriggerError')
  current: status.isTrue('Ready') && (status.isTrue('Active') || status.isFalse('Active')) || status.isTrue('Paused')
  message: status.conditions.filter(c, c.type == 'Fallback' && c.status == 'True')[0].message
  # A trigger may read a metric that the new pods have yet to report.
  grace: 3m
- apiVersion: keda.sh/v1alpha1
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
  configuration: true
