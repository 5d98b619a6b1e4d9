# Deploys of a custom resource that owns workloads. The scenario plays its operator.

define:
  - &crd
    CustomResourceDefinition/databases.$NS.lab:
      spec: &crd-spec
        group: $NS.lab
        scope: Namespaced
        names: {kind: Database, plural: databases}
        versions:
          - name: v1
            served: true
            storage: true
            subresources: {status: {}}
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - &two-crds
    CustomResourceDefinition/databases.$NS.lab: {spec: *crd-spec}
    CustomResourceDefinition/shards.$NS.lab: &shard-crd
      spec: {<<: *crd-spec, names: {kind: Shard, plural: shards}}
  - &shard {Shard/a: {apiVersion: $NS.lab/v1}}
  - &database {Database/main: {apiVersion: $NS.lab/v1, spec: {version: 1}}}
  - &new
    given: *crd
    before: kubectl wait -f given.yaml --for=condition=Established
    deploy: *database
    after: kubectl delete -f given.yaml --wait=false
  - &changed
    <<: *new
    previous: [*database]
    deploy: {Database/main: {apiVersion: $NS.lab/v1, spec: {version: 2}}}
  - &healthy {StatefulSet/db: {}}
  - &crashing {StatefulSet/db: {container: {run: $CRASH}}}

shell: |
  main=databases.$NS.lab/main
  at_generation() { kubectl wait --for=create "$main" && kubectl wait "$main" --for=jsonpath={.metadata.generation}="$1"; }
  reports() { kubectl patch "$main" --subresource=status --type=merge -p "{\"status\": $1}"; }
  ready() { reports "{${3:+\"observedGeneration\": $3, }\"conditions\": [{\"type\": \"Ready\", \"status\": \"$1\", \"reason\": \"$2\"}]}"; }
  makes() { # FILE [OWNER]
    local owner
    owner=$(kubectl get "${2:-$main}" -o jsonpath='{"{"}"apiVersion":"{.apiVersion}","kind":"{.kind}","name":"{.metadata.name}","uid":"{.metadata.uid}"{"}"}')
    kubectl patch --local -f "$1" --type=merge -p "{\"metadata\": {\"ownerReferences\": [$owner]}}" -o yaml | kubectl apply -f -
  }
  crashes() { # DEPLOYMENT
    kubectl wait --for=create pod -l app="$1" &&
      kubectl wait pod -l app="$1" --for=jsonpath={.status.containerStatuses[0].restartCount}=2 --timeout=90s
  }
  up() { kubectl rollout status sts/db --timeout=70s; }

scenarios:
  - name: its-pods-crash
    <<: *new
    files: {db.yaml: *crashing}
    during: at_generation 1; ready False Creating 1; makes db.yaml
    want: {outcome: failed, within: 35s, says: database/main -> statefulset/db -> pod/db-0.*schema version 42}

  - name: its-image-is-missing
    <<: *new
    files: {db.yaml: {Deployment/db: {container: {image: registry.lab/app:nope}}}}
    during: at_generation 1; sleep 2; makes db.yaml
    want: {outcome: failed, earliest: 2s, within: 34s, says: nope.*not found}

  - name: its-own-pod-crashes-two-levels-down
    <<: *new
    files:
      shard.yaml: {Database/shard: {apiVersion: $NS.lab/v1}}
      pod.yaml: {Pod/db: {container: {run: $CRASH}}}
    during: at_generation 1; ready False Creating 1; makes shard.yaml; makes pod.yaml databases.$NS.lab/shard
    want: {outcome: failed, within: 35s, says: database/main -> database/shard -> pod/db .*schema version 42}

  - name: still-ready-while-its-update-crashes
    <<: *changed
    files: {old.yaml: *healthy, new.yaml: *crashing}
    before: makes old.yaml && up && ready True Reconciled
    during: at_generation 2; sleep 1; makes new.yaml
    want: {outcome: failed, earliest: 2s, within: 40s, says: schema version 42}

  - name: its-change-is-the-fix
    <<: *changed
    files: {old.yaml: {Deployment/db: {container: {run: $CRASH}}}, new.yaml: {Deployment/db: {container: {run: $SERVE}}}}
    before: makes old.yaml && ready False Degraded 1 && crashes db
    during: at_generation 2; sleep 8; makes new.yaml; ready True Reconciled 2
    flags: --max-restarts=1
    want: {outcome: succeeded, earliest: 8s, within: 30s, says: to replace it}

  - name: ready-before-its-pods
    <<: *changed
    files: {old.yaml: *healthy, new.yaml: {StatefulSet/db: {container: {run: sleep 15; $SERVE}}}}
    before: makes old.yaml && up && ready True Reconciled 1
    during: at_generation 2; makes new.yaml; ready True Reconciled 2
    want: {outcome: succeeded, earliest: 15s, within: 35s}

  - name: operator-retries-a-job
    <<: *new
    files: {first.yaml: {Job/init-1: {container: {run: exit 1}}}, second.yaml: {Job/init-2: {container: {run: "true"}}}}
    during: at_generation 1; ready False Creating 1; makes first.yaml; sleep 10; makes second.yaml; sleep 5; ready True Reconciled 1
    want: {outcome: succeeded, earliest: 15s, within: 30s}

  - name: backup-job-runs-on
    <<: *new
    files: {backup.yaml: {Job/backup: {container: {run: $IDLE}}}, db.yaml: *healthy}
    during: at_generation 1; ready False Creating 1; makes backup.yaml; makes db.yaml; up; ready True Reconciled 1
    want: {outcome: succeeded, within: 25s}

  - name: crashes-below-another-kind
    <<: *new
    given: *two-crds
    files: {shard.yaml: *shard, db.yaml: {Deployment/db: {container: {run: $CRASH}}}}
    during: at_generation 1; ready False Creating 1; sleep 2; makes shard.yaml; makes db.yaml shards.$NS.lab/a
    want: {outcome: failed, within: 40s, says: database/main -> shard/a -> deployment/db .*schema version 42}

  - name: crashes-below-a-kind-that-the-operator-adds
    <<: *new
    files:
      crd.yaml: {CustomResourceDefinition/shards.$NS.lab: *shard-crd}
      shard.yaml: *shard
      db.yaml: {Deployment/db: {container: {run: $CRASH}}}
    during: |
      at_generation 1; ready False Creating 1; sleep 2
      kubectl apply -f crd.yaml; sleep 2; makes shard.yaml; makes db.yaml shards.$NS.lab/a
    after: kubectl delete -f given.yaml -f crd.yaml --wait=false
    want: {outcome: failed, within: 45s, says: database/main -> shard/a -> deployment/db .*schema version 42}

  - name: crashes-below-a-config-map
    <<: *new
    files: {lock.yaml: {ConfigMap/lock: {}}, db.yaml: {Deployment/db: {container: {run: $CRASH}}}}
    during: at_generation 1; ready False Creating 1; makes lock.yaml; makes db.yaml configmap/lock
    want: {outcome: failed, within: 40s, says: database/main -> configmap/lock -> deployment/db .*schema version 42}

  - name: update-crashes-below-another-kind
    <<: *changed
    given: *two-crds
    files: {shard.yaml: *shard, old.yaml: *healthy, new.yaml: *crashing}
    before: makes shard.yaml && makes old.yaml shards.$NS.lab/a && up && ready True Reconciled 1
    during: at_generation 2; makes new.yaml shards.$NS.lab/a; ready True Reconciled 2
    want: {outcome: failed, within: 40s, says: database/main -> shard/a -> statefulset/db .*schema version 42}

  - name: old-revision-still-crashes
    <<: *changed
    files: {old.yaml: {Deployment/db-1: {container: {run: $CRASH}}}, new.yaml: {Deployment/db-2: {}}}
    before: makes old.yaml && ready False RevisionFailed 1 && crashes db-1
    during: at_generation 2; makes new.yaml; kubectl rollout status deploy/db-2 --timeout=60s; ready True Reconciled 2
    want: {outcome: succeeded, within: 30s, says: db-1.*replaced}

  - name: new-part-beside-a-crashing-one
    <<: *changed
    files: {old.yaml: {Deployment/db-server: {container: {run: $CRASH}}}, new.yaml: {Deployment/db-cache: {}}}
    before: makes old.yaml && ready True Reconciled 1 && crashes db-server
    during: at_generation 2; makes new.yaml; ready True Reconciled 2
    flags: --grace=10s
    want: {outcome: failed, within: 40s, says: deployment/db-server .*schema version 42}

  - name: resource-suspended-on-purpose
    <<: *changed
    before: ready True Reconciled 1
    deploy: {Database/main: {apiVersion: $NS.lab/v1, spec: {version: 1, suspend: true}}}
    during: at_generation 2; ready False Suspended 2
    want: {outcome: succeeded, within: 15s, says: "Warning: .*as the manifest asks"}

  - name: its-operator-is-down
    <<: *new
    given:
      CustomResourceDefinition/databases.$NS.lab:
        spec:
          <<: *crd-spec
          versions:
            - name: v1
              served: true
              storage: true
              subresources: {status: {}}
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              additionalPrinterColumns: [{name: Phase, type: string, jsonPath: .status.phase}]
    flags: --stall-timeout=35s
    want: {outcome: stalled, earliest: 34s, within: 50s, says: is its operator running}
