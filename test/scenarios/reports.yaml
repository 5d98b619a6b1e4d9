# Situations that users of other deploy tools have reported, rebuilt in our own words.
# The right answers are model-labelled, from what Kubernetes does. They are for -f: under Helm some exit codes differ.

scenarios:
  # helm/helm#30831: only the autoscaler's minimum changes, and the deploy ends before the added pods exist.
  - name: hpa-minimum-raised
    previous:
      - Deployment/web: {container: {image: registry.lab/app:v2, run: sleep 8; $SERVE}}
        HorizontalPodAutoscaler/web:
          spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 1, maxReplicas: 5}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2, run: sleep 8; $SERVE}}
      HorizontalPodAutoscaler/web:
        spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 5}
    want: {outcome: succeeded, earliest: 8s, within: 40s}

  # jaseci-labs/jac#8694: the manifest's own scaler allows zero, and its operator (the shell) idles the new workload.
  - name: idled-by-own-scaler
    given:
      CustomResourceDefinition/scaledobjects.$NS.lab:
        spec:
          group: $NS.lab
          scope: Namespaced
          names: {kind: ScaledObject, plural: scaledobjects}
          versions:
            - name: v1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    before: sleep 5; kubectl wait -f given.yaml --for=condition=Established
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2, run: sleep 10; $SERVE}}
      ScaledObject/web: {apiVersion: $NS.lab/v1, spec: {scaleTargetRef: {name: web}, minReplicaCount: 0}}
    during: kubectl wait --for=create deploy/web; sleep 3; kubectl scale deploy/web --replicas=0
    after: kubectl delete -f given.yaml --wait=false
    want: {outcome: succeeded, within: 20s}

  # kubernetes/kubectl#1628: the old version still runs when the rollout is done. Waiting for it or saying so will do.
  - name: old-pod-still-draining
    previous:
      - Deployment/web:
          container:
            lifecycle: {preStop: {exec: {command: [sleep, "15"]}}}
          pod: {terminationGracePeriodSeconds: 30}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2}}
    want: {outcome: succeeded, within: 32s, says: "(?i)(still|are|is) (terminating|draining|shutting)"}

  # k8sgpt-ai/k8sgpt#1474: nobody lifts the scheduling gate.
  - name: scheduling-gate-stays
    deploy:
      Deployment/web: {pod: {schedulingGates: [{name: queue.example/admission}]}, spec: {progressDeadlineSeconds: 20}}
    want: {outcome: stalled, earliest: 19s, within: 32s, says: queue.example/admission}

  # hashicorp/consul-helm#48: the cluster has no default StorageClass. Only a Normal event on the claim says so.
  - name: no-default-storage-class
    deploy:
      StatefulSet/web:
        metadata: {annotations: {rollout-watch/stall-timeout: 20s}}
        container: {volumeMounts: [{name: data, mountPath: /data}]}
        spec:
          volumeClaimTemplates:
            - apiVersion: v1
              kind: PersistentVolumeClaim
              metadata: {name: data}
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    want: {outcome: stalled, earliest: 19s, within: 32s, says: "(?i)no (default )?storage ?class"}

  # helm/helm#10722: a DaemonSet that tolerates everything waits for a dead node. The user must hear that it is dead.
  - name: daemonset-dead-node
    # A node without a kubelet. Its taint keeps other scenarios' pods away.
    given:
      Node/dead-$NS:
        metadata: {labels: {kubernetes.io/hostname: dead-$NS}}
        spec: {taints: [{key: lab/dead, effect: NoSchedule}]}
        status:
          allocatable: {pods: "5", cpu: "1", memory: 1Gi}
          capacity: {pods: "5", cpu: "1", memory: 1Gi}
          conditions:
            - {type: Ready, status: Unknown, reason: NodeStatusUnknown, message: Kubelet stopped posting node status.}
    deploy:
      DaemonSet/web:
        metadata: {annotations: {rollout-watch/stall-timeout: 20s}}
        pod:
          tolerations: [{operator: Exists}]
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [lab, dead-$NS]}]}
    after: kubectl delete node dead-$NS
    want:
      outcome: stalled
      earliest: 19s
      within: 36s
      says: (?i)NotReady|unreachable|stopped posting|node \S+ is not ready

  # kubernetes/kubernetes#72593: the kubelet rejects every pod. A DaemonSet, because its controller backs off.
  - name: kubelet-rejects-daemonset
    deploy:
      DaemonSet/web: {pod: {securityContext: {sysctls: [{name: net.core.somaxconn, value: "2048"}]}}}
    timeout: 40s
    want: {outcome: failed, within: 22s, blames: "(?i)sysctl"}

  # kubernetes/kubernetes#80348: every pod outgrows its own disk limit while it starts, and is evicted.
  - name: evicted-for-disk-limit
    deploy:
      Deployment/web:
        container:
          run: trap exit TERM; head -c 8m /dev/zero >/tmp/cache; sleep 120 & wait; $SERVE
          resources: {limits: {ephemeral-storage: 1Mi}}
    # The third eviction decides, and the kubelet may take half a minute to notice each pod's disk use.
    timeout: 120s
    want: {outcome: failed, within: 100s, blames: "(?i)ephemeral"}

  # infinitydon/5gcore-sctp-loadbalancer#1: the postStart hook fails, so the kubelet kills a healthy container.
  - name: post-start-fails
    deploy:
      Deployment/web:
        container:
          lifecycle: {postStart: {exec: {command: [sh, -c, exit 7]}}}
    want: {outcome: failed, within: 40s, blames: "(?i)PostStart"}

  # influxdata/helm-charts#827: the pod turns ready, and a liveness probe that starts later kills it, every time.
  - name: liveness-starts-late
    deploy:
      Deployment/web:
        container:
          livenessProbe:
            httpGet: {port: 8080, path: /live}
            initialDelaySeconds: 8
            periodSeconds: 1
            failureThreshold: 2
    want: {outcome: failed, earliest: 9s, within: 60s, says: "(?i)liveness"}

  # Shopify/krane#819: the tag reaches the registry a moment after the deploy began; the kubelet's next pull gets it.
  - name: image-pushed-late
    deploy:
      Deployment/web: {container: {image: registry.lab/$NS:v1}}
    during: |
      kubectl wait --for=create deploy/web
      sleep 6
      $CLUSTER exec skopeo --insecure-policy copy -q --src-tls-verify=false --dest-tls-verify=false \
        docker://registry.lab/app:v1 docker://registry.lab/$NS:v1
    want: {outcome: succeeded, earliest: 4s, within: 35s}

  # kubernetes/kubernetes#58477: removing one of two equal env entries makes the merge drop both. Until it is kept, a
  # warning is due.
  - name: duplicate-env-removed
    previous:
      - Deployment/web:
          container: {env: [{name: REGION, value: north}, {name: MODE, value: live}, {name: REGION, value: north}]}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {env: [{name: REGION, value: north}]}}
    want: {outcome: succeeded, within: 20s, says: REGION}

  # kubernetes/kubernetes#46861: a variable that was set by hand now comes from a field. The server gives only its index.
  - name: env-value-to-value-from
    previous:
      - Deployment/web: {}
    before: kubectl set env deploy/web SITE=by-hand && kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {env: [{name: SITE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}}
    want: {outcome: invalid, within: 6s, says: SITE}

  # argoproj/argo-cd#820: a valid ConfigMap does not fit in the last-applied annotation. The user needs the way out.
  - name: too-big-for-annotation
    deploy:
      ConfigMap/dashboards: {data: {all.json: $LARGE}}
    want: {outcome: invalid, within: 6s, says: --server-side}

  # bitnami/charts#21787: a claim template grows. The server does not say which field it refuses.
  - name: claim-template-grows
    previous:
      - StatefulSet/web:
          spec:
            replicas: 0
            volumeClaimTemplates:
              - apiVersion: v1
                kind: PersistentVolumeClaim
                metadata: {name: data}
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    deploy:
      StatefulSet/web:
        spec:
          replicas: 0
          volumeClaimTemplates:
            - apiVersion: v1
              kind: PersistentVolumeClaim
              metadata: {name: data}
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
    want: {outcome: invalid, within: 6s, says: volumeClaimTemplates}

  # kubernetes/kubernetes#93363: the Service is applied while being deleted, and is gone before the pods are ready.
  - name: service-being-deleted
    previous:
      - Service/web: {spec: {selector: {app: web}, ports: [{port: 8080}]}}
    before: |
      kubectl patch service/web -p '{"metadata":{"finalizers":["lb.example/cleanup"]}}' &&
        kubectl delete service/web --wait=false
    deploy:
      Service/web: {spec: {selector: {app: web}, ports: [{port: 8080}]}}
      Deployment/web: {container: {image: registry.lab/app:v2, run: sleep 10; $SERVE}}
    during: |
      kubectl wait --for=create deploy/web
      sleep 2
      kubectl patch service/web --type=merge -p '{"metadata":{"finalizers":null}}'
    want: {outcome: superseded, within: 25s, says: "(?i)deleted"}
