# Pairs of deploys that look alike for a while: one must fail soon, and the other must get its time.
# The right answers are model-labelled.

define:
  - &ready-page {readinessProbe: {httpGet: {port: 8080, path: /ready}, periodSeconds: 1}}
  - &live-in-v1-only
    run: '[ "$IMAGE" = app:v1 ] && echo ok >/www/live; $SERVE'
    livenessProbe: {httpGet: {port: 8080, path: /live}, initialDelaySeconds: 8, periodSeconds: 1, failureThreshold: 2}
  - &database {spec: {selector: {app: db}, ports: [{port: 80, targetPort: 8080}]}}
  - &sole-volume
    apiVersion: v1
    spec: {accessModes: [ReadWriteOncePod], capacity: {storage: 1Gi}, hostPath: {path: /run/$NS}}
  - &sole-claim
    spec: {accessModes: [ReadWriteOncePod], storageClassName: "", volumeName: $NS, resources: {requests: {storage: 1Gi}}}
  - &holds-claim {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}

scenarios:
  - name: image-drops-liveness-page
    previous:
      - Deployment/web: {container: *live-in-v1-only}
    before: kubectl rollout status deploy/web --timeout=90s && sleep 12
    deploy:
      Deployment/web: {container: {<<: *live-in-v1-only, image: registry.lab/app:v2}}
    want: {outcome: failed, earliest: 9s, within: 65s, blames: liveness}

  - name: image-keeps-liveness-page
    previous:
      - Deployment/web: {container: &alive {livenessProbe: {httpGet: {port: 8080, path: /index.html}, initialDelaySeconds: 5, periodSeconds: 1}}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {<<: *alive, image: registry.lab/app:v2}}
    want: {outcome: succeeded, earliest: 6s, within: 25s}

  - name: changed-probe-never-passes
    previous:
      - Deployment/web: {spec: {strategy: {type: Recreate}}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: *ready-page, spec: {strategy: {type: Recreate}}}
    want: {outcome: failed, earliest: 30s, within: 60s, blames: "/ready.*404.*no pod is serving"}

  - name: changed-probe-of-a-slow-app
    previous:
      - Deployment/web: {container: {run: &slow sleep 40; echo ok >/www/ready; $SERVE}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {<<: *ready-page, run: *slow}}
    want: {outcome: succeeded, earliest: 40s, within: 60s}

  - name: changed-probe-and-slow-new-image
    previous:
      - Deployment/web: {container: {run: &slow-in-v2 '[ "$IMAGE" = app:v1 ] || (sleep 50; echo ok >/www/ready) & $SERVE'}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {<<: *ready-page, run: *slow-in-v2, image: registry.lab/app:v2}}
    want: {outcome: succeeded, earliest: 50s, within: 70s}

  # GoogleContainerTools/skaffold#5210, adapted: the app exits until its database answers, which another release is starting.
  - name: crash-until-other-release
    given:
      StatefulSet/db: {container: {run: sleep 30; $SERVE}}
      Service/db: *database
    deploy:
      Deployment/web:
        container:
          run: printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 2 db 80 | grep '200 OK' || exit 1; $SERVE
    timeout: 120s
    want: {outcome: succeeded, earliest: 20s, within: 100s, says: service "db"}

  - name: crash-until-service-in-secret
    given:
      StatefulSet/db: {container: {run: sleep 30; $SERVE}}
      Service/db: *database
    deploy:
      Secret/login: {stringData: {HOST: db.$NS.svc.cluster.local}}
      Deployment/web:
        container:
          envFrom: [{secretRef: {name: login}}]
          run: printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 2 "$HOST" 80 2>/dev/null | grep '200 OK' || exit 1; $SERVE
    timeout: 120s
    want: {outcome: succeeded, earliest: 20s, within: 100s, says: service "db"}

  - name: crash-beside-an-unnamed-service
    given:
      StatefulSet/db: {container: {run: $IDLE}}
      Service/db: *database
    deploy:
      Deployment/web: {container: {run: $CRASH}}
    want: {outcome: failed, within: 35s, says: schema version 42}

  - name: crash-after-other-release
    given:
      StatefulSet/db: {container: {run: sleep 25; $SERVE}}
      Service/db: *database
    deploy:
      Deployment/web: {container: {run: $CRASH, env: [{name: HOST, value: db}]}}
    timeout: 120s
    want: {outcome: failed, earliest: 25s, within: 100s, says: schema version 42}

  # mattermost/mattermost-helm#283, with ReadWriteOncePod for want of a second node: each pod waits for the other.
  - name: surge-needs-the-sole-claim
    given: {PersistentVolume/$NS: *sole-volume, PersistentVolumeClaim/data: *sole-claim}
    previous:
      - Deployment/web: {pod: *holds-claim}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {pod: *holds-claim, container: {image: registry.lab/app:v2}}
    after: kubectl delete pv $NS --wait=false
    want: {outcome: failed, within: 35s, blames: claim "data"}

  - name: old-pod-gives-up-the-sole-claim
    given: {PersistentVolume/$NS: *sole-volume, PersistentVolumeClaim/data: *sole-claim}
    previous:
      - Deployment/web: &old-goes-first
          pod: {<<: *holds-claim, terminationGracePeriodSeconds: 30}
          container: {lifecycle: {preStop: {exec: {command: [sleep, "16"]}}}}
          spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {<<: *old-goes-first, container: {image: registry.lab/app:v2}}
    after: kubectl delete pv $NS --wait=false
    want: {outcome: succeeded, earliest: 16s, within: 45s}

  - name: job-cannot-retry-beside-a-proxy
    deploy:
      Job/migrate:
        spec: {backoffLimit: 6}
        pod: {containers: [{name: proxy, readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}}, {run: sleep 2; $CRASH}]}
    want: {outcome: failed, within: 35s, blames: 'container "proxy" keeps the pod running.*schema version 42'}

  - name: job-retries-after-its-second-task
    deploy:
      Job/migrate:
        spec: {backoffLimit: 6}
        pod:
          containers:
            - {name: export, shared: true, run: '[ -e /shared/exported ] || sleep 25; touch /shared/exported'}
            - {shared: true, run: '[ -e /shared/exported ]'}
    want: {outcome: succeeded, earliest: 25s, within: 60s}

  - name: rejected-pods-fill-the-quota
    given:
      ResourceQuota/team: {spec: {hard: {count/pods: 2}}}
    before: kubectl wait quota/team --for=jsonpath='{.status.hard}'
    deploy:
      Deployment/web:
        spec: {replicas: 2}
        pod: {securityContext: {sysctls: [{name: net.core.somaxconn, value: "2048"}]}}
    want: {outcome: failed, within: 30s, blames: "rejecting.*SysctlForbidden"}

  - name: awaited-claim-says-why
    deploy:
      PersistentVolumeClaim/data:
        metadata: {annotations: {rollout-watch/ready-when: "jsonpath={.status.phase}=Bound", rollout-watch/stall-timeout: 10s}}
        spec: {storageClassName: nope, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    want: {outcome: stalled, within: 25s, says: 'Pending.*"nope" not found'}

  - name: autoscaler-says-why
    deploy:
      Deployment/web: {spec: {progressDeadlineSeconds: 25}}
      HorizontalPodAutoscaler/web:
        spec: {scaleTargetRef: {apiVersion: old.example/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 5}
    want: {outcome: stalled, within: 45s, says: FailedGetScale}

  - name: new-template-at-zero
    previous:
      - Deployment/web: {spec: {replicas: 0}}
    deploy:
      Deployment/web: {spec: {replicas: 0}, container: {run: $CRASH}}
      Deployment/api: {}
      CronJob/nightly:
        spec:
          schedule: "@yearly"
          jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: registry.lab/app:v1}]}}}}
    want: {outcome: succeeded, within: 20s, says: '; unchecked: deployment "web", cronjob "nightly"'}
