# Deploys that need real operators. `make operators` starts those.

define:
  - &argo argoproj.io/v1alpha1
  - &v2 {image: registry.lab/app:v2}
  - &crashing {run: $CRASH}
  - &timed {replicas: 2, strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 8s}}]}}}
  - &gated {replicas: 2, strategy: {canary: {steps: [{setWeight: 50}, {pause: {}}]}}}
  - &analysed {replicas: 2, strategy: {canary: {steps: [{setWeight: 50}, {analysis: {templates: [{templateName: success-rate}]}}]}}}
  - &blue-green {strategy: {blueGreen: {activeService: web, autoPromotionEnabled: false}}}
  - &service {spec: {selector: {app: web}, ports: [{port: 8080}]}}
  - &borrowing
    apiVersion: *argo
    spec:
      replicas: 2
      workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 5s}}]}}

  # It answers like Prometheus. The rate is 100 while the file /shared/sick is absent, and then 42.
  - &metrics
    Pod/metrics:
      metadata: {labels: {app: metrics}}
      container:
        shared: true
        run: >-
          mkdir -p /www/api/v1; httpd -p 8080 -h /www; trap exit TERM;
          while :; do rate=100; [ -e /shared/sick ] && rate=42;
          echo '{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[1,"'$rate'"]}]}}' >/www/next;
          mv /www/next /www/api/v1/query; sleep 1; done
  - &canary
    apiVersion: flagger.app/v1beta1
    spec: &canary-spec
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      service: {port: 8080}
      analysis: {interval: 10s, iterations: 2, threshold: 1}
  - &measured-canary
    apiVersion: flagger.app/v1beta1
    spec:
      <<: *canary-spec
      analysis:
        interval: 10s
        iterations: 2
        threshold: 1
        metrics: [{name: success-rate, templateRef: {name: success-rate}, thresholdRange: {min: 99}}]

  # Busybox stands in for the broker: it listens on its port, and its command-line tools do nothing.
  - &broker-tools
    data: {bash: "#!/bin/sh\n", rabbitmq-plugins: "#!/bin/sh\n", rabbitmq-queues: "#!/bin/sh\n"}
  - &broker
    image: registry.lab/app:v1
    delayStartSeconds: 0
    terminationGracePeriodSeconds: 1
    persistence: {storage: "0"}
    resources: {}
  - &broker-container
    name: rabbitmq
    command: [sh, -c, "trap exit TERM; httpd -f -p 5672 -h /www & wait"]
    env: [{name: PATH, value: "/bin:/tools"}]
    volumeMounts: [{name: tools, mountPath: /tools}]
    readinessProbe: {tcpSocket: {port: 5672}, periodSeconds: 1}
  - &broker-volumes [{name: tools, configMap: {name: tools, defaultMode: 0755}}]
  - &working-broker
    apiVersion: rabbitmq.com/v1beta1
    spec:
      <<: *broker
      override: {statefulSet: {spec: {template: {spec: {containers: [*broker-container], volumes: *broker-volumes}}}}}

  - &issuer {apiVersion: cert-manager.io/v1, spec: {selfSigned: {}}}
  - &certificate
    apiVersion: cert-manager.io/v1
    spec: &certificate-spec {secretName: tls, dnsNames: [shop.example.com], issuerRef: {name: own}}
  - &store {apiVersion: external-secrets.io/v1, spec: {provider: {fake: {data: [{key: login, value: one}]}}}}
  - &secret
    apiVersion: external-secrets.io/v1
    spec: &secret-spec {secretStoreRef: {name: vault}, data: [{secretKey: password, remoteRef: {key: login}}]}
  - &other-secret
    apiVersion: external-secrets.io/v1
    spec: {<<: *secret-spec, data: [{secretKey: password, remoteRef: {key: other}}]}

shell: |
  # Until its controller has seen a change, an object's phase is that of the change before.
  rollout_is() {
    sleep 2
    kubectl wait rollouts.argoproj.io/web --for=jsonpath='{.status.phase}'="$1" --timeout=90s
  }
  canary_is() { kubectl wait canary/web --for=jsonpath='{.status.phase}'="$1" --timeout=150s; }
  metrics_address() {
    kubectl wait pod/metrics --for=condition=Ready --timeout=90s >&2
    echo "http://$(kubectl get pod metrics -o jsonpath='{.status.podIP}'):8080"
  }
  argo_metric() {
    kubectl apply -f - <<YAML
  {apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: success-rate}, spec: {metrics: [
    {name: success-rate, successCondition: "result[0] >= 99", provider: {prometheus: {address: "$(metrics_address)", query: rate}}}]}}
  YAML
  }
  flagger_metric() {
    kubectl apply -f - <<YAML
  {apiVersion: flagger.app/v1beta1, kind: MetricTemplate, metadata: {name: success-rate},
    spec: {provider: {type: prometheus, address: "$(metrics_address)"}, query: rate}}
  YAML
  }
  sicken() { kubectl exec metrics -- touch /shared/sick; }
  heal() { kubectl exec metrics -- rm /shared/sick; }
  decide() { # REQUEST Approved|Denied
    kubectl wait --for=create "certificaterequest/$1" --timeout=60s
    kubectl patch "certificaterequest/$1" --subresource=status --type=merge \
      -p '{"status": {"conditions": [{"type": "'"$2"'", "status": "True", "reason": "Policy", "message": "by the policy for shops"}]}}'
  }

scenarios:
  - name: argo-fresh
    deploy:
      Rollout/web: {apiVersion: *argo, spec: *gated}
    want: {outcome: succeeded, within: 25s}

  - name: argo-canary
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *timed}
    before: rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: *v2, spec: *timed}
    flags: --min-ready=1
    want: {outcome: succeeded, earliest: 8s, within: 40s, says: "paused for 8s at step 2 of 2, weight 50%"}

  - name: argo-canary-crashes
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *gated}
    before: rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: *crashing, spec: *gated}
    want: {outcome: failed, within: 30s, says: schema version 42.*argo rollouts abort web}

  - name: argo-canary-has-no-image
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *gated}
    before: rollout_is Healthy
    deploy:
      # With fewer replicas, the controller first reports the old revision as healthy under the new generation.
      Rollout/web: {apiVersion: *argo, container: {image: registry.lab/app:v9}, spec: {<<: *gated, replicas: 1}}
    want: {outcome: failed, within: 28s, blames: ImageNotFound}

  - name: argo-crash-rolled-back
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *gated}
    before: rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: *crashing, spec: *gated}
    flags: --rollback-on-failure
    want: {outcome: failed, within: 50s, says: schema version 42.*rollout "web" successfully rolled out}

  - name: argo-analysis-fails
    given: *metrics
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *analysed}
    before: argo_metric && sicken && rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: *v2, spec: *analysed}
    want: {outcome: failed, within: 25s, blames: Metric "success-rate" assessed Failed}

  - name: argo-fixed-after-abort
    given: *metrics
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *analysed}
      - Rollout/web: {apiVersion: *argo, container: *v2, spec: *analysed}
    before: if ((STEP == 0)); then argo_metric && sicken && rollout_is Healthy; else rollout_is Degraded && heal && sleep 2; fi
    deploy:
      Rollout/web: {apiVersion: *argo, container: {image: registry.lab/app:v3}, spec: {<<: *analysed, replicas: 3}}
    want: {outcome: succeeded, within: 40s}

  - name: argo-aborted-by-hand
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *gated}
    before: rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: *v2, spec: *gated}
    during: >-
      rollout_is Paused && sleep 20 &&
      kubectl patch rollouts.argoproj.io/web --subresource=status --type=merge -p '{"status":{"abort":true}}'
    flags: --stall-timeout=18s
    want: {outcome: failed, earliest: 20s, within: 50s, says: until someone promotes it.*aborted.*argo rollouts retry}

  - name: argo-pause-accepted
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *gated}
    before: rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: *v2, spec: *gated}
    flags: --accept-paused
    want: {outcome: succeeded, within: 20s, says: "is paused at step 2 of 2, weight 50%"}

  - name: argo-crashes-at-accepted-pause
    previous:
      - Rollout/web: {apiVersion: *argo, spec: *gated}
    before: rollout_is Healthy
    deploy:
      Rollout/web: {apiVersion: *argo, container: {run: sleep 3; $CRASH, readinessProbe: null}, spec: *gated}
    flags: --accept-paused
    want: {outcome: failed, within: 50s, says: schema version 42}

  - name: argo-blue-green
    previous:
      - {Service/web: *service, Rollout/web: {apiVersion: *argo, spec: *blue-green}}
    before: rollout_is Healthy
    deploy: {Service/web: *service, Rollout/web: {apiVersion: *argo, container: *v2, spec: *blue-green}}
    during: >-
      rollout_is Paused && sleep 5 &&
      kubectl patch rollouts.argoproj.io/web --subresource=status --type=merge -p '{"status":{"pauseConditions":null}}'
    want: {outcome: succeeded, earliest: 5s, within: 30s, says: until someone promotes it}

  - name: argo-lacks-its-service
    deploy:
      Rollout/web: {apiVersion: *argo, spec: *blue-green}
    timeout: 120s
    want: {outcome: failed, earliest: 50s, within: 80s, blames: service "web" not found}

  - name: argo-workload-ref
    previous:
      - {Deployment/web: {spec: {replicas: 0}}, Rollout/web: *borrowing}
    before: rollout_is Healthy
    deploy: {Deployment/web: {container: *v2, spec: {replicas: 0}}, Rollout/web: *borrowing}
    flags: --strict
    want: {outcome: succeeded, earliest: 5s, within: 35s}

  - name: argo-workload-ref-crashes
    given:
      Rollout/web: *borrowing
    previous:
      - Deployment/web: {spec: {replicas: 0}}
    before: rollout_is Healthy
    deploy:
      Deployment/web: {container: *crashing, spec: {replicas: 0}}
    want: {outcome: failed, within: 30s, says: schema version 42}

  - name: flagger-fresh
    deploy: {Deployment/web: {}, Canary/web: *canary}
    want: {outcome: succeeded, within: 45s}

  - name: flagger-promotes
    given:
      Canary/web: *canary
    previous:
      - Deployment/web: {}
    before: canary_is Initialized
    deploy:
      Deployment/web: {container: *v2}
    timeout: 120s
    want: {outcome: succeeded, earliest: 40s, within: 90s, says: analysis is running at step 1 of 2}

  - name: flagger-unchanged
    previous:
      - {Deployment/web: {}, Canary/web: *canary}
    before: canary_is Initialized
    deploy: {Deployment/web: {}, Canary/web: *canary}
    want: {outcome: succeeded, within: 8s}

  - name: flagger-canary-crashes
    previous:
      - {Deployment/web: {}, Canary/web: *canary}
    before: canary_is Initialized
    deploy: {Deployment/web: {container: *crashing}, Canary/web: *canary}
    want: {outcome: failed, within: 45s, says: schema version 42}

  - name: flagger-analysis-fails
    given: *metrics
    previous:
      - {Deployment/web: {spec: {replicas: 1}}, Canary/web: *measured-canary}
    before: flagger_metric && canary_is Initialized && sicken
    deploy: {Deployment/web: {container: *v2, spec: {replicas: 1}}, Canary/web: *measured-canary}
    timeout: 120s
    want: {outcome: failed, earliest: 20s, within: 75s, blames: success-rate 42.00 < 99}

  - name: flagger-fixed-after-failure
    given: *metrics
    previous:
      - {Deployment/web: {}, Canary/web: *measured-canary}
      - {Deployment/web: {container: *v2}, Canary/web: *measured-canary}
    before: if ((STEP == 0)); then flagger_metric && canary_is Initialized && sicken; else canary_is Failed && heal; fi
    deploy: {Deployment/web: {container: {image: registry.lab/app:v3}}, Canary/web: *measured-canary}
    timeout: 120s
    want: {outcome: succeeded, earliest: 40s, within: 90s}

  - name: flagger-reverted-after-failure
    given: *metrics
    previous:
      - {Deployment/web: {}, Canary/web: *measured-canary}
      - {Deployment/web: {container: *v2}, Canary/web: *measured-canary}
    before: if ((STEP == 0)); then flagger_metric && canary_is Initialized && sicken; else canary_is Failed; fi
    deploy: {Deployment/web: {}, Canary/web: *measured-canary}
    want: {outcome: succeeded, within: 20s, says: is back at the template}

  - name: flagger-overtakes-a-promotion
    previous:
      - {Deployment/web: {}, Canary/web: *canary}
      - {Deployment/web: {container: *v2}, Canary/web: *canary}
    before: if ((STEP == 0)); then canary_is Initialized; else canary_is Finalising; fi
    deploy: {Deployment/web: {container: {image: registry.lab/app:v3}}, Canary/web: *canary}
    timeout: 150s
    want: {outcome: succeeded, earliest: 50s, within: 110s}

  - name: flagger-gate-accepted
    given: *metrics
    previous:
      - Deployment/web: {}
    # The gate stays shut, since the server has no such page.
    before: |
      kubectl apply -f - <<YAML
      {apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: web}, spec: {
        targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, service: {port: 8080},
        analysis: {interval: 10s, iterations: 1, threshold: 1, webhooks: [{name: gate, type: confirm-promotion, url: "$(metrics_address)/gate"}]}}}
      YAML
      canary_is Initialized
    deploy:
      Deployment/web: {container: *v2}
    flags: --accept-paused
    want: {outcome: succeeded, earliest: 20s, within: 65s, says: awaiting approval of its promotion}

  - name: flagger-crash-rolled-back
    previous:
      - {Deployment/web: {}, Canary/web: *canary}
    before: canary_is Initialized
    deploy: {Deployment/web: {container: *crashing}, Canary/web: *canary}
    flags: --rollback-on-failure
    want: {outcome: failed, within: 60s, says: schema version 42.*is back at the template}

  - name: flagger-config-fails
    given: *metrics
    previous:
      - ConfigMap/settings: {data: {mode: calm}}
        Deployment/web: &configured {container: {envFrom: [{configMapRef: {name: settings}}]}}
        Canary/web: *measured-canary
    before: flagger_metric && canary_is Initialized && sicken
    deploy: {ConfigMap/settings: {data: {mode: wild}}, Deployment/web: *configured, Canary/web: *measured-canary}
    timeout: 120s
    want: {outcome: failed, earliest: 20s, within: 75s, blames: success-rate 42.00 < 99}

  - name: rabbitmq-fresh
    deploy: {ConfigMap/tools: *broker-tools, RabbitmqCluster/queue: *working-broker}
    want: {outcome: succeeded, within: 45s}

  - name: rabbitmq-crashes-after-update
    previous:
      - {ConfigMap/tools: *broker-tools, RabbitmqCluster/queue: *working-broker}
    before: kubectl wait rabbitmqcluster/queue --for=condition=AllReplicasReady --for=condition=ReconcileSuccess --timeout=90s
    deploy:
      ConfigMap/tools: *broker-tools
      RabbitmqCluster/queue:
        apiVersion: rabbitmq.com/v1beta1
        spec:
          <<: *broker
          override:
            statefulSet:
              spec: {template: {spec: {containers: [{<<: *broker-container, command: [sh, -c, $CRASH]}], volumes: *broker-volumes}}}
    want: {outcome: failed, within: 50s, says: schema version 42}

  - name: certificate-issued
    deploy: {Issuer/own: *issuer, Certificate/shop: *certificate}
    during: sleep 5; decide shop-1 Approved
    want: {outcome: succeeded, earliest: 5s, within: 25s, says: certificate "shop" is ready}

  - name: certificate-update-denied
    previous: [{Issuer/own: *issuer, Certificate/shop: *certificate}]
    before: decide shop-1 Approved && kubectl wait certificate/shop --for=condition=Ready
    deploy:
      Issuer/own: *issuer
      Certificate/shop: {<<: *certificate, spec: {<<: *certificate-spec, dnsNames: [bank.example.com]}}
    during: decide shop-2 Denied
    want: {outcome: failed, within: 25s, blames: by the policy for shops}

  - name: certificate-lacks-its-issuer
    deploy: {Certificate/shop: *certificate}
    during: decide shop-1 Approved
    flags: --grace=10s
    want: {outcome: failed, earliest: 10s, within: 35s, blames: issuer.* "own" not found}

  - name: external-secret-synced
    deploy: {SecretStore/vault: *store, ExternalSecret/login: *secret}
    want: {outcome: succeeded, within: 20s, says: externalsecret "login" is ready}

  - name: external-secret-changed
    previous: [{SecretStore/vault: *store, ExternalSecret/login: *secret}]
    before: kubectl wait externalsecret/login --for=condition=Ready
    deploy:
      SecretStore/vault: *store
      ExternalSecret/login: {<<: *secret, spec: {<<: *secret-spec, refreshInterval: 2h}}
    flags: --strict
    want: {outcome: succeeded, within: 15s}

  - name: external-secret-lacks-its-key
    previous: [{SecretStore/vault: *store, ExternalSecret/login: *secret}]
    before: kubectl wait externalsecret/login --for=condition=Ready
    deploy: {SecretStore/vault: *store, ExternalSecret/login: *other-secret}
    flags: --grace=10s
    want: {outcome: failed, earliest: 10s, within: 30s, blames: could not get secret data}
