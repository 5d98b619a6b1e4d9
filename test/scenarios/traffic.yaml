# Deploys whose pods all become ready, and which may or may not be serving.

shell: |
  serving() { # DEPLOYMENT: it has rolled out, and the Service web has an endpoint
    kubectl rollout status "deploy/$1" --timeout=90s
    until kubectl get endpointslices -l kubernetes.io/service-name=web -o yaml | grep -q 'ready: true'; do sleep 0.2; done
  }

define:
  - &declared {container: {ports: [{name: http, containerPort: 8080}]}}
  - &service {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
  - &ingress {spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}

scenarios:
  - name: pod-label-renamed
    previous:
      - Deployment/web:
          spec:
            template: {metadata: {labels: {tier: front}}}
        Service/web: {spec: {selector: {app: web, tier: front}, ports: [{port: 80, targetPort: 8080}]}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web:
        spec:
          template: {metadata: {labels: {tier: frontend}}}
      Service/web: {spec: {selector: {app: web, tier: front}, ports: [{port: 80, targetPort: 8080}]}}
    want: {outcome: failed, within: 35s, says: "(?i)service.*tier"}

  - name: selector-mistyped
    previous:
      - Deployment/web: {}
        Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {}
      Service/web: {spec: {selector: {app: wbe}, ports: [{port: 80, targetPort: 8080}]}}
    want: {outcome: failed, within: 25s, says: "(?i)service.*wbe"}

  - name: port-renamed
    previous:
      - Deployment/web: {container: {ports: [{name: http, containerPort: 8080}]}}
        Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {container: {ports: [{name: web, containerPort: 8080}]}}
      Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}
    want: {outcome: failed, within: 35s, says: "(?i)service.*http"}

  - name: switched-to-a-slow-deployment
    previous:
      - Deployment/web: {}
        Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {}
      Deployment/green: {container: {image: registry.lab/app:v2, run: sleep 20; $SERVE}}
      Service/web: {spec: {selector: {app: green}, ports: [{port: 80, targetPort: 8080}]}}
    want: {outcome: succeeded, earliest: 20s, within: 40s}

  - name: scaled-to-zero-on-purpose
    previous:
      - Deployment/web: {spec: {replicas: 1}}
        Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web: {spec: {replicas: 0}}
      Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
    want: {outcome: succeeded, within: 12s}

  - name: recreated-with-a-gap
    previous:
      - Deployment/web: {spec: {strategy: {type: Recreate}}}
        Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
    before: kubectl rollout status deploy/web --timeout=90s
    deploy:
      Deployment/web:
        container: {image: registry.lab/app:v2, run: sleep 20; $SERVE}
        spec: {strategy: {type: Recreate}}
      Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
    want: {outcome: succeeded, earliest: 20s, within: 40s}

  - name: new-service-selects-nothing
    deploy:
      Deployment/web: {}
      Service/web: {spec: {selector: {app: wbe}, ports: [{port: 80, targetPort: 8080}]}}
    want: {outcome: failed, earliest: 15s, within: 35s, blames: 'service "web" does not serve.*wbe'}

  - name: new-service-for-someone-else
    deploy:
      Deployment/web: {}
      Service/scheduler-metrics: {spec: {selector: {component: kube-scheduler}, ports: [{port: 80}]}}
    want: {outcome: succeeded, within: 15s, says: "(?i)warning.*service.*kube-scheduler"}

  - name: service-for-one-replica
    previous:
      - StatefulSet/web: {}
        Service/web: &one-replica
          spec:
            clusterIP: None
            publishNotReadyAddresses: true
            selector: {statefulset.kubernetes.io/pod-name: web-0}
            ports: [{port: 8080}]
    before: kubectl rollout status sts/web --timeout=90s
    deploy:
      StatefulSet/web: {container: {image: registry.lab/app:v2}}
      Service/web: *one-replica
    want: {outcome: succeeded, within: 25s}

  - name: service-that-others-still-back
    given:
      Deployment/canary: {spec: {template: {metadata: {labels: {tier: front}}}}}
      Service/web: {spec: {selector: {tier: front}, ports: [{port: 80, targetPort: 8080}]}}
    previous:
      - Deployment/web: {spec: {template: {metadata: {labels: {tier: front}}}}}
    before: kubectl rollout status deploy --timeout=90s
    deploy:
      Deployment/web: {spec: {template: {metadata: {labels: {tier: frontend}}}}}
    want: {outcome: succeeded, within: 20s}

  - name: label-of-a-pod-does-not-come-back
    given:
      Service/web: {spec: {selector: {app: web, role: leader}, ports: [{port: 80, targetPort: 8080}]}}
    previous:
      - Deployment/web: {}
    before: |
      kubectl rollout status deploy/web --timeout=90s
      kubectl label pods --all role=leader
      until kubectl get endpointslices -o yaml | grep -q 'ready: true'; do sleep 0.2; done
    deploy:
      Deployment/web: {container: {image: registry.lab/app:v2}}
    flags: --grace=5s
    want: {outcome: failed, earliest: 5s, within: 30s, says: 'service "web" has lost its endpoints.*role=leader'}

  - name: container-port-moves
    previous:
      - {Deployment/web: *declared, Service/web: *service}
    before: serving web
    deploy:
      Deployment/web:
        container:
          run: trap exit TERM; httpd -f -p 9090 -h /www & wait
          ports: [{name: http, containerPort: 9090}]
          readinessProbe: {httpGet: {port: 9090}, periodSeconds: 1}
      Service/web: *service
    want: {outcome: failed, earliest: 15s, within: 35s, blames: 'service "web".*8080.*refuses'}

  - name: port-declared-elsewhere-but-still-served
    previous:
      - {Deployment/web: *declared, Service/web: *service}
    before: serving web
    deploy:
      Deployment/web:
        container:
          run: httpd -p 9090 -h /www; $SERVE
          ports: [{name: admin, containerPort: 9090}]
          readinessProbe: {httpGet: {port: 9090}, periodSeconds: 1}
      Service/web: *service
    want: {outcome: succeeded, within: 20s}

  - name: port-no-longer-declared
    previous:
      - {Deployment/web: *declared, Service/web: *service}
    before: serving web
    deploy: {Deployment/web: {}, Service/web: *service}
    want: {outcome: succeeded, within: 20s}

  # An unset targetPort moves along with the port.
  - name: target-port-follows-port
    previous:
      - Deployment/web: *declared
        Service/web: {spec: {selector: {app: web}, ports: [{name: http, port: 8080}]}}
    before: serving web
    deploy:
      Deployment/web: *declared
      Service/web: {spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}
    want: {outcome: failed, within: 12s, blames: "8080"}

  - name: ingress-loses-its-port
    previous:
      - {Deployment/web: {}, Service/web: *service, Ingress/web: *ingress}
    before: serving web
    deploy:
      Deployment/web: {}
      Service/web: {spec: {selector: {app: web}, ports: [{port: 8080}]}}
      Ingress/web: *ingress
    want: {outcome: failed, within: 12s, blames: 'ingress "web".*port 80'}

  - name: others-ingress-loses-its-port
    given: {Ingress/web: *ingress}
    previous:
      - {Deployment/web: {}, Service/web: *service}
    before: serving web
    deploy:
      Deployment/web: {}
      Service/web: {spec: {selector: {app: web}, ports: [{port: 8080}]}}
    want: {outcome: failed, within: 12s, blames: 'ingress "web".*port 80'}

  - name: service-left-on-blue
    previous:
      - Deployment/blue: {spec: {replicas: 1, template: &blue {metadata: {labels: {site: shop, colour: blue}}}}}
        Deployment/green: {spec: {replicas: 0, template: &green {metadata: {labels: {site: shop, colour: green}}}}}
        Service/web: &to-blue {spec: {selector: {site: shop, colour: blue}, ports: [{port: 80, targetPort: 8080}]}}
    before: serving blue
    deploy:
      Deployment/blue: {spec: {replicas: 0, template: *blue}}
      Deployment/green: {container: {image: registry.lab/app:v2}, spec: {replicas: 1, template: *green}}
      Service/web: *to-blue
    want: {outcome: failed, within: 12s, blames: "service.*blue"}

  - name: metrics-switched-off
    previous:
      - Deployment/web:
          pod:
            containers:
              - ports: [{name: http, containerPort: 8080}]
              - name: exporter
                run: trap exit TERM; httpd -f -p 9100 -h /www & wait
                ports: [{name: metrics, containerPort: 9100}]
                readinessProbe: {httpGet: {port: 9100}, periodSeconds: 1}
        Service/web: &both-ports
          spec:
            selector: {app: web}
            ports: [{name: http, port: 80, targetPort: http}, {name: metrics, port: 9100, targetPort: metrics}]
    before: serving web
    deploy: {Deployment/web: *declared, Service/web: *both-ports}
    want: {outcome: succeeded, within: 25s, says: "(?i)warning.*service.*metrics"}

  # The script plays a cloud's controller, which first marks the Service with its finalizer.
  - name: load-balancer-refused
    deploy:
      Deployment/web: {}
      Service/web:
        metadata: {annotations: {rollout-watch/stall-timeout: 20s}}
        spec: &balancer {type: LoadBalancer, allocateLoadBalancerNodePorts: false, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
    during: |
      until kubectl patch service/web -p '{"metadata": {"finalizers": ["service.kubernetes.io/load-balancer-cleanup"]}}'; do sleep 0.2; done
      sleep 3
      kubectl create -f - <<END
      {apiVersion: v1, kind: Event, metadata: {name: web.refused}, type: Warning, reason: SyncLoadBalancerFailed,
       message: the account has no public address left, source: {component: service-controller},
       involvedObject: {kind: Service, name: web, namespace: $NS, uid: $(kubectl get service/web -o 'jsonpath={.metadata.uid}')}}
      END
    after: |
      kubectl patch service/web --type=merge -p '{"metadata": {"finalizers": null}}'
    want: {outcome: stalled, earliest: 20s, within: 35s, blames: no public address left}

  - name: load-balancer-without-a-controller
    deploy: {Deployment/web: {}, Service/web: {spec: *balancer}}
    want: {outcome: succeeded, within: 15s, says: no controller has taken it up}

  - name: cronjob-lacks-its-secret
    deploy:
      CronJob/report:
        apiVersion: batch/v1
        spec:
          schedule: "@yearly"
          jobTemplate:
            spec:
              template:
                spec:
                  restartPolicy: Never
                  containers: [{name: app, image: registry.lab/app:v1, envFrom: [{secretRef: {name: login}}]}]
    want: {outcome: succeeded, within: 10s, says: '(?i)warning: cronjob "report".*secret "login" not found'}
