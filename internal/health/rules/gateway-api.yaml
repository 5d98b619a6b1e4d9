# Accepted and ResolvedRefs are false for a mistake in the spec, and Programmed also while the data plane catches up.
- apiVersion: gateway.networking.k8s.io/v1
  kind: GatewayClass
  retrying: status.isFalse('Accepted') && !(status.reason('Accepted') in ['Pending', 'Waiting'])
  current: status.isTrue('Accepted')
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  retrying: >-
    ([status] + status.?listeners.orValue([])).exists(s,
      s.isFalse('Accepted') && s.reason('Accepted') != 'Pending' || s.isFalse('ResolvedRefs') || s.isTrue('Conflicted'))
  message: >-
    status.listeners.map(l, l.conditions.filter(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' ||
      c.type == 'Conflicted' && c.status == 'True').map(c, 'listener ' + l.name + ': ' + c.message)).filter(m, size(m) > 0)[0][0]
  # A listener's certificate may still be being issued.
  grace: 5m

# A controller may leave the entry of a parent that the route no longer names, which is then stale.
# A parent that does not exist gets no entry, and neither does one whose controller writes no status.
- apiVersion: gateway.networking.k8s.io/v1
  kinds: [HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute]
  retrying: >-
    status.parents.exists(p, p.isFalse('Accepted') && p.reason('Accepted') != 'Pending' || p.isFalse('ResolvedRefs'))
  current: >-
    size(status.parents.filter(p, p.isTrue('Accepted') && !p.isFalse('Programmed'))) >= size(spec.parentRefs) &&
    size(spec.parentRefs) > 0 && spec.parentRefs.all(r, status.parents.exists(p, p.isTrue('Accepted') &&
      r.name == p.parentRef.name && (!has(r.sectionName) || r.?sectionName == p.parentRef.?sectionName)))
  background: >-
    size(spec.?parentRefs.orValue([])) == 0 ||
    size(status.parents) > 0 && status.parents.all(p, p.isTrue('Accepted') && !p.isFalse('Programmed'))
  message: >-
    size(status.parents) > 0 && status.parents.all(p, !p.isFalse('Accepted') && !p.isFalse('ResolvedRefs') && !p.isFalse('Programmed')) ?
    'not all of its parentRefs have accepted it, only [' + status.parents.filter(p, p.isTrue('Accepted')).map(p, p.parentRef.name).join(', ') + ']' : ''
- apiVersion: gateway.networking.k8s.io/v1
  kind: BackendTLSPolicy
  retrying: >-
    status.ancestors.exists(a, a.isFalse('Accepted') && a.reason('Accepted') != 'Pending' || a.isFalse('ResolvedRefs'))
- apiVersion: gateway.networking.k8s.io/v1
  kind: ReferenceGrant
  configuration: true
