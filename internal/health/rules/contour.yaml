# Until Contour has seen it, a proxy has the status NotReconciled, from its CRD's default.
- apiVersion: projectcontour.io/v1
  kinds: [HTTPProxy, ExtensionService]
  retrying: status.isFalse('Valid')
  message: status.conditions.filter(c, c.type == 'Valid')[0].errors.map(e, e.message).join('; ')
  inProgress: status.currentStatus == 'NotReconciled'
- apiVersion: projectcontour.io/v1
  kind: TLSCertificateDelegation
  configuration: true
