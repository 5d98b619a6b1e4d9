# A failed issuance is only tried again after an hour. One that is under way can take minutes, for DNS to spread.
- apiVersion: cert-manager.io/v1
  kind: Certificate
  owns: [CertificateRequest.cert-manager.io]
  inProgress: status.isTrue('Issuing') && !status.isTrue('Ready')
  failed: status.isFalse('Issuing') && !status.isTrue('Ready')
  retrying: status.reason('Ready') == 'ConfigError'
  current: status.isTrue('Ready')
  message: status.conditions.filter(c, c.type == 'Issuing')[0].message
- apiVersion: cert-manager.io/v1
  kind: CertificateRequest
  failed: status.isTrue('Denied') || status.isTrue('InvalidRequest') || status.reason('Ready') in ['Failed', 'Denied']
  # The reason is Pending both while an order is under way and while the issuer is missing or not ready.
  retrying: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.message.startsWith('Referenced '))
  current: status.isTrue('Ready')
  grace: 2m
- apiVersion: cert-manager.io/v1
  kinds: [Issuer, ClusterIssuer]
  retrying: status.isFalse('Ready')
  current: status.isTrue('Ready')
  # Its key may come from a Certificate that is still being issued.
  grace: 2m
