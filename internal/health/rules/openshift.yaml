# It is Available on its old pods too.
- apiVersion: apps.openshift.io/v1
  kind: DeploymentConfig
  retrying: status.isFalse('Progressing') || status.isTrue('ReplicaFailure')
  current: >-
    status.reason('Progressing') == 'NewReplicationControllerAvailable' && status.?availableReplicas.orValue(0) >= spec.replicas &&
    status.?updatedReplicas.orValue(spec.replicas) >= spec.replicas
  # Without a trigger that has fired, no rollout starts.
  background: status.latestVersion == 0

# Each router that selects a route gives its own answer.
- apiVersion: route.openshift.io/v1
  kind: Route
  retrying: size(status.ingress) > 0 && status.ingress.all(i, i.isFalse('Admitted'))
  current: status.ingress.exists(i, i.isTrue('Admitted'))
  message: >-
    status.ingress.map(i, 'router ' + i.routerName + ' has not admitted it' +
      i.conditions.map(c, has(c.message), ': ' + c.message).join('')).join('; ')

- apiVersion: build.openshift.io/v1
  kind: Build
  failed: status.phase in ['Failed', 'Error', 'Cancelled']
  current: status.phase == 'Complete'
  busy: status.phase == 'Running'
- apiVersion: build.openshift.io/v1
  kind: BuildConfig
  configuration: true
- apiVersion: image.openshift.io/v1
  kind: ImageStream
  configuration: true
