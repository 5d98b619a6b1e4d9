# Other forms of each rule, beyond the healthy and broken suites. Most serve the unit tests as recordings.

define:
  - &no-such-tag {image: registry.lab/app:nope}
  - &slow {image: registry.lab/app:v2, run: sleep 12; $SERVE}
  - &needs-secret {env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db-login, key: password}}}]}
  - &mounts-c {volumeMounts: [{name: c, mountPath: /c}]}
  - &proxy {name: proxy, readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}}
  - &private
    container: {image: private.lab/app:v3, imagePullPolicy: Always}
    pod: {imagePullSecrets: [{name: registry}]}
  - &widget {apiVersion: $NS.lab/v1}
  - &widget-crd
    spec: &widget-crd-spec
      group: $NS.lab
      scope: Namespaced
      names: {kind: Widget, plural: widgets}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}

shell: |
  await_third_exit() {
    kubectl wait pod -l app=web --for=create
    kubectl wait pod -l app=web --for='jsonpath={.status.containerStatuses[0].restartCount}=2' --timeout=90s
    sleep 3
  }
  await_widget() { until kubectl get widgets.$NS.lab one; do sleep 1; done; }
  widget_status() { kubectl patch widgets.$NS.lab one --type=merge -p '{"status":'"$1"'}'; }
  widget_condition() { widget_status '{"conditions":[{"type":"'$1'","status":"'$2'","message":"disk 7 is full"}]}'; }

scenarios:
  # Deploys that must succeed.

  - name: no-probe
    deploy:
      Deployment/web: {container: {readinessProbe: null}}
    want: {outcome: succeeded, earliest: 5s, within: 25s, says: no readiness probe}

  - name: recreate
    previous:
      - Deployment/web: {spec: {replicas: 2, strategy: {type: Recreate}}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2}, spec: {replicas: 2, strategy: {type: Recreate}}}
    want: {outcome: succeeded, within: 25s}

  - name: min-ready-seconds
    deploy:
      Deployment/web: {spec: {minReadySeconds: 8}}
    want: {outcome: succeeded, earliest: 8s, within: 30s}

  - name: paused-on-purpose
    deploy:
      Deployment/web: {spec: {paused: true}}
    want: {outcome: succeeded, within: 8s, says: paused}

  - name: job-suspended-on-purpose
    deploy:
      Job/migrate: {container: {run: "true"}, spec: {suspend: true}}
    want: {outcome: succeeded, within: 8s, says: suspended}

  - name: statefulset-on-delete
    previous:
      - StatefulSet/web: {spec: {updateStrategy: {type: OnDelete}}}
    before: kubectl wait sts/web --for=jsonpath={.status.readyReplicas}=1 --timeout=90s
    deploy:
      StatefulSet/web: {container: {image: registry.lab/app:v2}, spec: {updateStrategy: {type: OnDelete}}}
    want: {outcome: succeeded, within: 10s, says: 1 of 1 pod outdated}

  - name: statefulset-update
    previous:
      - StatefulSet/web: {spec: {replicas: 2}}
    before: kubectl rollout status sts/web --timeout=90s
    deploy:
      StatefulSet/web: {container: {image: registry.lab/app:v2}, spec: {replicas: 2}}
    want: {outcome: succeeded, within: 35s}

  - name: daemonset-reverted
    previous:
      - DaemonSet/web: {}
      - DaemonSet/web: {container: *no-such-tag}
    before: "[ $STEP = 0 ] && kubectl rollout status ds/web --timeout=90s || sleep 6"
    deploy:
      DaemonSet/web: {}
    want: {outcome: succeeded, within: 25s}

  - name: daemonset-matches-no-node
    deploy:
      DaemonSet/web: {pod: {nodeSelector: {"no": such}}}
    want: {outcome: succeeded, within: 8s, says: no node}

  - name: reverted-over-bad-image
    previous:
      - Deployment/web: {}
      - Deployment/web: {container: *no-such-tag}
    before: "[ $STEP = 0 ] && kubectl rollout status deploy/web --timeout=90s || sleep 4"
    deploy:
      Deployment/web: {}
    want: {outcome: succeeded, within: 15s}

  - name: look-alike-crashes
    given:
      Pod/web-stray: {metadata: {labels: {app: web}}, container: *no-such-tag}
    deploy:
      Deployment/web: {container: *slow}
    want: {outcome: succeeded, earliest: 12s, within: 35s}

  - name: restarted-by-someone-else
    deploy:
      Deployment/web: {container: *slow}
    during: sleep 6; kubectl rollout restart deploy/web
    want: {outcome: succeeded, earliest: 17s, within: 45s, says: following}

  - name: scaled-by-someone-else
    deploy:
      Deployment/web: {container: *slow}
    during: sleep 6; kubectl scale deploy/web --replicas=2; kubectl annotate deploy/web note=hello
    want: {outcome: succeeded, earliest: 17s, within: 45s}

  - name: pod-deleted-by-someone-else
    deploy:
      Deployment/web: {container: *slow}
    during: sleep 6; kubectl delete pod -l app=web
    want: {outcome: succeeded, earliest: 17s, within: 45s}

  - name: quota-refuses-the-surge
    given:
      ResourceQuota/team: {spec: {hard: {pods: "2"}}}
    previous:
      - Deployment/web: {spec: {replicas: 2}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web:
        container: *slow
        spec: {replicas: 2, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}}
    # The controller's back-off has grown to minutes by then. Any change to the ReplicaSet makes it try again.
    during: sleep 40; kubectl annotate replicaset -l app=web nudge=yes
    want: {outcome: succeeded, earliest: 40s, within: 70s, says: the controller's next try}

  - name: late-volume
    deploy:
      Deployment/web: {container: *mounts-c, pod: {volumes: [{name: c, configMap: {name: site}}]}}
    during: sleep 20; kubectl create configmap site
    want: {outcome: succeeded, earliest: 20s, within: 50s}

  - name: late-pull-secret
    deploy:
      Deployment/web: *private
    during: |
      sleep 27
      kubectl create secret docker-registry registry \
        --docker-server=private.lab --docker-username=lab --docker-password=lab
    want: {outcome: succeeded, earliest: 27s, within: 70s, says: secret "registry"}

  - name: secret-from-a-job
    deploy:
      Deployment/web: {container: *needs-secret}
      Job/migrate: {container: {run: sleep 40}}
    during: sleep 38; kubectl create secret generic db-login --from-literal=password=x
    want: {outcome: succeeded, earliest: 40s, within: 70s, says: 'job "migrate", which it may need'}

  - name: crash-until-migration
    deploy:
      Deployment/web: {container: {run: "[ -e /shared/db ] || exit 1; $SERVE", shared: true}}
      Job/migrate: {container: {run: sleep 25; touch /shared/db, shared: true}}
    want: {outcome: succeeded, earliest: 25s, within: 70s}

  - name: crash-loop-fixed-by-config
    previous:
      - ConfigMap/settings: {data: {MODE: bad}}
        Deployment/web:
          container: {run: "[ $MODE = good ] || exit 1; $SERVE", envFrom: [{configMapRef: {name: settings}}]}
    before: await_third_exit
    deploy:
      ConfigMap/settings: {data: {MODE: good}}
      Deployment/web:
        container: {run: "[ $MODE = good ] || exit 1; $SERVE", envFrom: [{configMapRef: {name: settings}}]}
    want: {outcome: succeeded, within: 50s}

  - name: job-succeeds-on-retry
    deploy:
      Job/migrate:
        container: {run: "[ -e /shared/ran ] || { touch /shared/ran; exit 1; }", shared: true}
        spec: {backoffLimit: 1}
    want: {outcome: succeeded, earliest: 10s, within: 40s}

  - name: canary-reverted
    previous:
      - StatefulSet/web: {container: {run: sleep 6; $SERVE}, spec: {replicas: 3}}
      - StatefulSet/web:
          container: {image: registry.lab/app:v2}
          spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}
    before: sleep 2; kubectl rollout status sts/web --timeout=90s
    deploy:
      StatefulSet/web:
        container: {run: sleep 6; $SERVE}
        spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}
    want: {outcome: succeeded, earliest: 6s, within: 30s}

  - name: task-beside-a-proxy
    deploy:
      Pod/web: {pod: {restartPolicy: Never, containers: [*proxy, {run: sleep 8}]}}
    want: {outcome: succeeded, earliest: 8s, within: 25s}

  - name: quota-raised-by-the-run
    previous:
      - ResourceQuota/team: {spec: {hard: {pods: "0"}}}
      - ResourceQuota/team: {spec: {hard: {pods: "0"}}}
        Deployment/web: {}
    before: sleep $((2 + 21 * STEP))
    deploy:
      ResourceQuota/team: {spec: {hard: {pods: "1"}}}
      Deployment/web: {}
    want: {outcome: succeeded, within: 50s, says: changed resourcequota "team"}

  - name: quota-raised-by-someone-else
    given:
      ResourceQuota/team: {spec: {hard: {pods: "0"}}}
    previous:
      - ConfigMap/pause: {}
      - Deployment/web: {}
    before: sleep $((2 + 21 * STEP)); [ $STEP = 0 ] || kubectl apply -f theirs.yaml
    deploy:
      Deployment/web: {}
    files:
      theirs.yaml:
        ResourceQuota/team: {spec: {hard: {pods: "1"}}}
    want: {outcome: succeeded, within: 50s, says: quota "team" has room}

  - name: jobs-share-a-quota
    given:
      ResourceQuota/team: {spec: {hard: {pods: "1"}}}
    before: sleep 2
    deploy:
      Job/migrate: {container: {run: sleep 14}}
      Job/seed: {container: {run: sleep 14}}
    want: {outcome: succeeded, earliest: 28s, within: 70s, says: to free some quota}

  - name: job-with-sidecar
    deploy:
      Job/migrate:
        container: {run: sleep 3}
        pod: {initContainers: [{name: proxy, run: $IDLE, restartPolicy: Always}]}
    want: {outcome: succeeded, earliest: 3s, within: 25s}

  - name: job-outlasts-stall-limit
    deploy:
      Job/migrate: {metadata: {annotations: {rollout-watch/stall-timeout: 12s}}, container: {run: sleep 20}}
    want: {outcome: succeeded, earliest: 20s, within: 40s}

  - name: replicaset
    deploy:
      ReplicaSet/web: {spec: {replicas: 2}}
    want: {outcome: succeeded, within: 20s}

  - name: replicaset-found-outdated
    previous:
      - ReplicaSet/web: {}
      - ReplicaSet/web: {container: {image: registry.lab/app:v2}}
    before: kubectl wait rs/web --for=jsonpath={.status.readyReplicas}=1 --timeout=90s
    deploy:
      ReplicaSet/web: {container: {image: registry.lab/app:v2}}
    want: {outcome: succeeded, within: 8s, says: 1 of 1 pod outdated}

  - name: pod-runs-to-its-end
    deploy:
      Pod/web: {container: {run: sleep 8}, pod: {restartPolicy: Never}}
    want: {outcome: succeeded, earliest: 8s, within: 25s}

  - name: pod-image-fixed
    previous:
      - Pod/web: {container: *no-such-tag}
    before: sleep 5
    deploy:
      Pod/web: {container: {image: registry.lab/app:v2}}
    want: {outcome: succeeded, within: 35s}

  - name: skipped
    deploy:
      Deployment/web: {metadata: {annotations: {rollout-watch/skip: "true"}}, container: *no-such-tag}
    want: {outcome: succeeded, within: 8s, says: unchecked}

  - name: one-pod-is-enough
    deploy:
      Deployment/web:
        metadata: {annotations: {rollout-watch/min-ready: 50%}}
        container: {run: mkdir /shared/lock || exit 1; sleep 20; $SERVE, shared: true}
        spec: {replicas: 2}
    want: {outcome: succeeded, earliest: 20s, within: 40s}

  - name: custom-becomes-ready
    deploy:
      CustomResourceDefinition/widgets.$NS.lab: *widget-crd
      Widget/one: *widget
    during: await_widget; widget_condition Ready False; sleep 8; widget_condition Ready True
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: succeeded, earliest: 8s, within: 25s}

  - name: custom-ready-when
    deploy:
      CustomResourceDefinition/widgets.$NS.lab: *widget-crd
      Widget/one:
        apiVersion: $NS.lab/v1
        metadata: {annotations: {rollout-watch/ready-when: "jsonpath={.status.phase}=Bound"}}
    during: await_widget; sleep 5; widget_status '{"phase":"Bound"}'
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: succeeded, earliest: 5s, within: 25s}

  - name: custom-error-heals
    deploy:
      CustomResourceDefinition/widgets.$NS.lab: *widget-crd
      Widget/one: *widget
    during: await_widget; widget_status '{"phase":"Error"}'; sleep 8; widget_status '{"phase":"Running"}'
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: succeeded, earliest: 8s, within: 25s, says: its phase is Error}

  - name: custom-without-controller
    deploy:
      CustomResourceDefinition/widgets.$NS.lab:
        spec:
          <<: *widget-crd-spec
          versions:
            - name: v1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}
      Widget/one: *widget
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: succeeded, earliest: 30s, within: 42s, says: unchecked}

  # Deploys that must not.

  - name: invalid-image-name
    deploy:
      Deployment/web: {container: {image: registry.lab/App::v1}}
    want: {outcome: failed, within: 12s, says: InvalidImageName}

  - name: custom-error-lasts
    deploy:
      CustomResourceDefinition/widgets.$NS.lab: *widget-crd
      Widget/one: *widget
    timeout: 100s
    during: await_widget; widget_status '{"phase":"ProvisioningFailed"}'
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: failed, earliest: 60s, within: 78s, blames: its phase is ProvisioningFailed}

  - name: exits-with-zero
    deploy:
      Deployment/web: {container: {run: "true", readinessProbe: null}}
    want: {outcome: failed, within: 32s, says: code 0}

  - name: no-such-command
    deploy:
      Deployment/web: {container: {command: [/nope]}}
    want: {outcome: failed, within: 32s, says: no such file or directory}

  - name: sidecar-crash
    deploy:
      Deployment/web: {pod: {initContainers: [{name: proxy, run: sleep 1; $CRASH, restartPolicy: Always}]}}
    want: {outcome: failed, within: 45s, says: schema version 42}

  - name: unprobed-beside-probed
    deploy:
      Deployment/web: {pod: {containers: [{}, {name: worker, run: sleep 2; $CRASH, readinessProbe: null}]}}
    want: {outcome: failed, within: 42s, says: schema version 42}

  - name: liveness-kills
    deploy:
      Deployment/web:
        container:
          run: $IDLE
          livenessProbe: {httpGet: {port: 8080, path: /alive}, periodSeconds: 1, failureThreshold: 2}
    want: {outcome: failed, within: 45s, says: 'liveness probe \[GET :8080/alive\].*connection refused'}

  - name: liveness-kills-the-unprobed
    deploy:
      Deployment/web: {container: {livenessProbe: {tcpSocket: {port: 9}, periodSeconds: 3}, readinessProbe: null}}
    want: {outcome: failed, within: 60s, says: 'liveness probe \[TCP :9\]'}

  - name: crash-after-update
    previous:
      - Deployment/web: {spec: {replicas: 3}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web:
        container: {image: registry.lab/app:v2, run: $CRASH, env: [{name: DB_URL, value: postgres://shop:hunter2@db}]}
        spec: {replicas: 3}
    want: {outcome: failed, within: 32s, says: env DB_URL added}

  - name: found-in-crash-loop
    previous:
      - Deployment/web: {container: {run: $CRASH}}
    before: await_third_exit
    deploy:
      Deployment/web: {container: {run: $CRASH}}
    want: {outcome: failed, within: 6s, says: schema version 42}

  - name: found-without-its-image
    previous:
      - Deployment/web: {container: *no-such-tag}
    # A missing image fails at its second pull.
    before: until kubectl get events --field-selector reason=Failed -o jsonpath='{.items[?(@.count>1)].message}' | grep 'Failed to pull'; do sleep 1; done
    deploy:
      Deployment/web: {container: *no-such-tag}
    want: {outcome: failed, within: 6s, says: not found}

  - name: two-crash-loops
    deploy:
      Deployment/web: {container: {run: $CRASH}}
      Deployment/api: {container: {run: $CRASH}}
    want: {outcome: failed, within: 32s, says: schema version 42}

  - name: crash-after-database
    deploy:
      Deployment/web: {container: {run: $CRASH}}
      StatefulSet/db: {container: {run: sleep 22; $SERVE}}
    want: {outcome: failed, earliest: 30s, within: 60s, says: one more try}

  - name: missing-key
    deploy:
      Deployment/web: {container: *needs-secret}
      Secret/db-login: {stringData: {user: x}}
    want: {outcome: failed, earliest: 15s, within: 27s, says: key "password" of secret}

  - name: missing-pull-secret
    deploy:
      Deployment/web: *private
    want: {outcome: failed, earliest: 30s, within: 42s, says: secret "registry"}

  - name: missing-volume-key
    deploy:
      ConfigMap/site: {}
      Deployment/web:
        container: *mounts-c
        pod: {volumes: [{name: c, configMap: {name: site, items: [{key: a, path: a}]}}]}
    want: {outcome: failed, earliest: 15s, within: 27s, says: key "a" of configmap "site"}

  - name: missing-claim
    deploy:
      Deployment/web: {container: *mounts-c, pod: {volumes: [{name: c, persistentVolumeClaim: {claimName: data}}]}}
    want: {outcome: failed, earliest: 30s, within: 42s, says: '"data" not found'}

  - name: missing-projected-key
    deploy:
      ConfigMap/site: {}
      Deployment/web:
        container: *mounts-c
        pod: {volumes: [{name: c, projected: {sources: [{configMap: {name: site, items: [{key: a, path: a}]}}]}}]}
    want: {outcome: failed, earliest: 15s, within: 27s, says: key "a" of configmap "site"}

  - name: found-without-its-volume
    previous:
      - &unchanged
        Deployment/web: {container: *mounts-c, pod: {volumes: [{name: c, configMap: {name: site}}]}}
    # By then the kubelet pauses for a minute between its tries.
    before: sleep 70
    deploy: *unchanged
    want: {outcome: failed, earliest: 30s, within: 42s, says: '"site" not found'}

  - name: claim-stays-unbound
    deploy:
      PersistentVolumeClaim/data:
        spec: {storageClassName: nope, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      Deployment/web:
        container: *mounts-c
        pod: {volumes: [{name: c, persistentVolumeClaim: {claimName: data}}]}
        spec: {progressDeadlineSeconds: 10}
    want: {outcome: stalled, earliest: 10s, within: 20s, says: '"nope" not found'}

  - name: must-not-be-root
    deploy:
      Deployment/web:
        metadata: {annotations: {rollout-watch/grace: 5s}}
        container: {securityContext: {runAsNonRoot: true}}
    want: {outcome: failed, earliest: 5s, within: 20s, says: runAsNonRoot}

  - name: quota-takes-some
    given:
      ResourceQuota/team: {spec: {hard: {pods: "2"}}}
    before: sleep 2
    deploy:
      Deployment/web: {spec: {replicas: 3}}
    want: {outcome: failed, earliest: 11s, within: 22s, says: exceeded quota}

  - name: quota-refuses-every-surge
    given:
      ResourceQuota/team: {spec: {hard: {pods: "1"}}}
    previous:
      - Deployment/web: {}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2}}
    want: {outcome: failed, earliest: 11s, within: 16s, says: exceeded quota}

  - name: too-big-for-the-quota
    given:
      ResourceQuota/team: {spec: {hard: {requests.memory: 100Mi}}}
    before: sleep 2
    deploy:
      Deployment/web:
        container: {resources: {requests: {memory: 200Mi}}}
      Job/migrate:
        container: {run: $IDLE, resources: {requests: {memory: 10Mi}}}
    want: {outcome: failed, earliest: 11s, within: 16s, says: exceeded quota}

  - name: replicaset-refused
    given:
      ResourceQuota/team: {spec: {hard: {count/replicasets.apps: "0"}}}
    before: sleep 2
    deploy:
      Deployment/web: {}
    want: {outcome: failed, earliest: 11s, within: 16s, says: exceeded quota}

  - name: daemonset-refused
    deploy:
      DaemonSet/web: {pod: {serviceAccountName: runner}}
    want: {outcome: failed, within: 16s, says: runner}

  - name: job-refused
    deploy:
      Job/migrate: {container: {run: "true"}, pod: {serviceAccountName: runner}}
    want: {outcome: failed, within: 16s, says: runner}

  - name: job-no-such-tag
    deploy:
      Job/migrate: {container: {image: registry.lab/app:nope, run: "true"}}
    want: {outcome: failed, earliest: 9s, within: 28s, says: nope.*not found}

  - name: job-restarts-in-place
    deploy:
      Job/migrate: {container: {run: $CRASH}, pod: {restartPolicy: OnFailure}, spec: {backoffLimit: 2}}
    want: {outcome: failed, within: 40s, says: schema version 42}

  - name: job-past-its-deadline
    deploy:
      Job/migrate: {container: {run: $IDLE}, spec: {activeDeadlineSeconds: 6}}
    want: {outcome: failed, earliest: 5s, within: 20s, says: DeadlineExceeded}

  - name: pod-fails-late
    deploy:
      Pod/web: {container: {run: sleep 8; $CRASH}, pod: {restartPolicy: Never}}
    want: {outcome: failed, earliest: 8s, within: 25s, says: schema version 42}

  - name: task-fails-beside-a-proxy
    deploy:
      Pod/web: {pod: {restartPolicy: Never, containers: [*proxy, {run: sleep 8; $CRASH}]}}
    want: {outcome: failed, earliest: 8s, within: 25s, says: schema version 42}

  - name: job-fails-beside-a-proxy
    deploy:
      Job/migrate: {pod: {containers: [*proxy, {run: sleep 5; $CRASH}]}}
    want: {outcome: failed, earliest: 5s, within: 22s, says: schema version 42}

  - name: job-held-up-by-its-sidecar
    deploy:
      Job/migrate:
        container: {run: "true"}
        pod:
          initContainers:
            - {name: proxy, run: sleep 1; $CRASH, restartPolicy: Always, startupProbe: {httpGet: {port: 8080}}}
    want: {outcome: failed, within: 50s, says: schema version 42}

  - name: pod-image-broken
    previous:
      - Pod/web: {}
    before: kubectl wait pod/web --for=condition=Ready --timeout=90s
    deploy:
      Pod/web: {container: *no-such-tag}
    want: {outcome: failed, within: 36s, says: nope.*not found}

  - name: statefulset-bad-update
    previous:
      - StatefulSet/web: {spec: {replicas: 2}}
    before: kubectl rollout status sts/web --timeout=90s
    deploy:
      StatefulSet/web: {container: *no-such-tag, spec: {replicas: 2}}
    want: {outcome: failed, within: 36s, says: image registry.lab/app:v1 -> registry.lab/app:nope}

  - name: statefulset-behind-old-pod
    previous:
      - StatefulSet/web: {container: *no-such-tag}
    before: sleep 6
    deploy:
      StatefulSet/web: {container: {image: registry.lab/app:v2}}
    want: {outcome: stalled, within: 16s, says: kubectl delete pod web-0}

  - name: paused-by-someone-else
    previous:
      - Deployment/web: {}
    before: kubectl rollout status deploy/web --timeout=90s; kubectl rollout pause deploy/web
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2}}
    want: {outcome: stalled, within: 8s, says: rollout resume}

  - name: registry-stays-down
    deploy:
      Deployment/web: {container: {image: 127.0.0.9/app:v1}, spec: {progressDeadlineSeconds: 15}}
    want: {outcome: stalled, earliest: 15s, within: 28s, says: connection refused}

  - name: readiness-flaps
    deploy:
      Deployment/web:
        container:
          readinessProbe:
            exec: {command: [sh, -c, "[ $(($(date +%s) % 4)) -lt 2 ]"]}
            periodSeconds: 1
            failureThreshold: 1
        spec: {minReadySeconds: 10, progressDeadlineSeconds: 15}
    want: {outcome: stalled, earliest: 15s, within: 35s, says: readiness probe}

  - name: init-never-ends
    deploy:
      StatefulSet/web:
        metadata: {annotations: {rollout-watch/stall-timeout: 12s}}
        pod: {initContainers: [{name: setup, run: echo waiting for $((6*7)); $IDLE}]}
    want: {outcome: stalled, earliest: 12s, within: 25s, says: waiting for 42}

  - name: replaced-by-someone-else
    deploy:
      Deployment/web: {container: {run: $IDLE}}
    during: sleep 6; kubectl set image deploy/web app=registry.lab/app:v3
    want: {outcome: superseded, earliest: 6s, within: 12s, says: app:v3}

  - name: added-to-by-another-deploy
    deploy:
      Deployment/web: {container: {run: $IDLE}}
    during: sleep 6; kubectl apply -f theirs.yaml
    files:
      theirs.yaml:
        Deployment/web: {container: {run: $IDLE, env: [{name: FIX}]}}
    want: {outcome: superseded, earliest: 6s, within: 12s, says: env FIX added}

  - name: scaled-to-zero-by-someone-else
    deploy:
      Deployment/web: {container: {run: $IDLE}}
    during: sleep 6; kubectl scale deploy/web --replicas=0
    want: {outcome: superseded, earliest: 6s, within: 12s}

  - name: job-deleted-by-someone-else
    deploy:
      Job/migrate: {container: {run: $IDLE}, spec: {ttlSecondsAfterFinished: 0}}
    during: sleep 6; kubectl delete job migrate
    want: {outcome: superseded, earliest: 6s, within: 12s}

  - name: custom-stalls
    deploy:
      CustomResourceDefinition/widgets.$NS.lab: *widget-crd
      Widget/one: *widget
    during: await_widget; widget_condition Stalled True
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: failed, within: 20s, says: disk 7 is full}

  - name: custom-never-available
    deploy:
      CustomResourceDefinition/widgets.$NS.lab: *widget-crd
      Widget/one: {apiVersion: $NS.lab/v1, metadata: {annotations: {rollout-watch/stall-timeout: 10s}}}
    during: await_widget; widget_condition Available False
    after: kubectl delete crd widgets.$NS.lab --wait=false
    want: {outcome: stalled, earliest: 10s, within: 25s, says: disk 7 is full}
