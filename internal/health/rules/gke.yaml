# Provisioning takes up to an hour, and a domain is not visible until its DNS record points at the load balancer.
- apiVersion: networking.gke.io/v1
  kind: ManagedCertificate
  retrying: >-
    status.certificateStatus in ['ProvisioningFailedPermanently', 'RenewalFailed'] ||
    status.domainStatus.exists(d, d.status in ['FailedCaaForbidden', 'FailedRateLimited'])
  current: status.certificateStatus == 'Active'
  background: size(status) > 0
  message: status.domainStatus.filter(d, d.status != 'Active').map(d, d.domain + ' is ' + d.status).join(', ')
- apiVersion: networking.gke.io/v1beta1
  kind: FrontendConfig
  configuration: true
- apiVersion: cloud.google.com/v1
  kind: BackendConfig
  configuration: true
