# What operators write around an apply, going by their source, and the right verdict.
#
#   kind     GROUP/KIND
#   before   the object before the run; without it, the run creates the object
#   apply    what the run writes, as a merge patch; without it, the object is unchanged
#   then     the operator's merge patches, by the time since the apply
#   beside   more objects of the run or, with child, objects that the first one owns
#   want     the outcome, and when it comes
#   says     a regular expression for the output
#
# A condition is written "Type=Status/Reason@observedGeneration message".

define:
  - &v1 {repoURL: repo, targetRevision: v1}
  - &v2 {repoURL: repo, targetRevision: v2}
  - &here {server: https://kubernetes.default.svc, namespace: shop}
  - &synced-v1
    health: {status: Healthy}
    sync: {status: Synced, revision: aaa, comparedTo: {source: *v1, destination: *here}}
    operationState: {phase: Succeeded, finishedAt: "2026-01-01T10:00:00Z", syncResult: {revision: aaa, source: *v1}}
    reconciledAt: "2026-01-01T10:00:00Z"
  - &application
    kind: argoproj.io/Application
    before: {spec: {source: *v1, destination: *here, syncPolicy: {automated: {}}}, status: *synced-v1}
    apply: {spec: {source: *v2}}
  - &compared-v2 {status: {sync: {status: OutOfSync, revision: bbb, comparedTo: {source: *v2}}, reconciledAt: "2026-01-01T11:00:00Z"}}
  - &syncing-v2 {status: {operationState: {phase: Running, message: waiting for a hook, finishedAt: null, syncResult: {revision: bbb, source: *v2}}}}
  - &synced-v2 {status: {sync: {status: Synced}, operationState: {phase: Succeeded, finishedAt: "2026-01-01T11:01:00Z"}, reconciledAt: "2026-01-01T11:01:00Z"}}

  - &secret
    kind: external-secrets.io/ExternalSecret
    before: {spec: {data: old}, status: {syncedResourceVersion: 1-abc, conditions: [Ready=True/SecretSynced]}}
    apply: {spec: {data: new}}
  - &secret-error {status: {conditions: [Ready=False/SecretSyncedError could not get secret data from provider]}}

  - &flux-ready {observedGeneration: 1, conditions: [Ready=True/Succeeded@1]}
  - &oci-source
    kind: source.toolkit.fluxcd.io/OCIRepository
    before: {spec: {ref: {tag: v1}}, status: {<<: *flux-ready, artifact: {revision: "v1@sha256:aaa"}}}
    apply: {spec: {ref: {tag: v2}}}
    then: {3s: {status: {observedGeneration: 2, conditions: [Ready=True/Succeeded@2], artifact: {revision: "v2@sha256:bbb"}}}}
  - &kustomization
    kind: kustomize.toolkit.fluxcd.io/Kustomization
    before: {spec: {sourceRef: {kind: OCIRepository, name: main}}, status: {<<: *flux-ready, lastAppliedRevision: "v1@sha256:aaa"}}

  - &available {conditions: [Synced=True/ReconcileSuccess@1, Ready=True/Available]}
  - &route gateway.networking.k8s.io/HTTPRoute
  - &certificate {kind: cert-manager.io/Certificate, apply: {spec: {secretName: tls}}}
  - &issuing {status: {conditions: [Ready=False/DoesNotExist@1, Issuing=True/DoesNotExist@1]}}
  - &widget {kind: example.com/Widget, before: {spec: {size: 1}, status: {conditions: [Ready=True]}}, apply: {spec: {size: 2}}}

deploys:
  # Argo CD
  - name: an earlier sync does not count for an application that is out of sync
    <<: *application
    then: {1s: *compared-v2, 40s: *syncing-v2, 50s: *synced-v2}
    want: succeeded at 50s
  - name: an application that is synced by hand is unchecked
    <<: *application
    apply: {spec: {source: *v2, syncPolicy: null}}
    then: {1s: *compared-v2}
    want: unchecked at 30s
    says: OutOfSync
  - name: so is one whose automated sync is disabled
    kind: argoproj.io/Application
    apply: {spec: {source: *v1, syncPolicy: {automated: {enabled: false}}}}
    then: {1s: {status: {health: {status: Missing}, sync: {status: OutOfSync}}}}
    want: unchecked at 30s
  - name: leftovers that are not pruned pass once health is computed again
    <<: *application
    then:
      1s: *compared-v2
      2s: *syncing-v2
      10s: {status: {operationState: {phase: Succeeded, finishedAt: "2026-01-01T11:01:00Z"}}}
      12s: {status: {reconciledAt: "2026-01-01T11:01:02Z"}}
    want: succeeded at 12s
  - name: an application's status is about the previous source
    <<: *application
    then: {20s: {status: {sync: {status: Unknown}, conditions: [{type: ComparisonError, message: unable to resolve v2}]}}}
    want: failed at 5m20s
    says: unable to resolve v2
  - name: or the previous Helm values of one of several sources
    <<: *application
    before:
      spec: {sources: [*v1], destination: *here}
      status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {repoURL: ""}, sources: [*v1], destination: *here}}}
    apply: {spec: {sources: [&valued {<<: *v1, helm: {valuesObject: {replicas: 2, conditions: [a]}}}]}}
    then: {20s: {status: {sync: {comparedTo: {sources: [*valued]}}}}}
    want: succeeded at 20s
  - name: or the previous destination
    <<: *application
    apply: {spec: {destination: {namespace: other}}}
    want: stalled at 10m0s
  - name: Argo CD leaves empty fields out of what it has compared
    <<: *application
    apply: {spec: {source: {path: "", directory: {recurse: false}, helm: {parameters: []}}}}
    want: succeeded at 0s
  - name: a failed sync hook fails a healthy application
    <<: *application
    then: {1s: *compared-v2, 2s: *syncing-v2, 30s: {status: {sync: {status: Synced}, operationState: {phase: Failed, message: smoke test failed}}}}
    want: failed at 30s
    says: smoke test failed
  - name: a failed sync of an earlier revision does not
    <<: *application
    before:
      spec: {source: *v1, destination: *here}
      status: {<<: *synced-v1, operationState: {phase: Failed, syncResult: {revision: aaa, source: *v1}}}
    then: {8s: {status: {sync: {revision: bbb, comparedTo: {source: *v2}}}}}
    want: succeeded at 8s
  - name: a failed sync from before the run gets time for the commit that mends it
    kind: argoproj.io/Application
    before:
      spec: {source: *v1, destination: *here}
      status: {<<: *synced-v1, operationState: {phase: Failed, syncResult: {revision: aaa, source: *v1}}}
    then: {2m50s: {status: {sync: {revision: bbb}}}}
    want: succeeded at 2m50s
  - name: a long sync does not stall
    <<: *application
    then: {1s: *compared-v2, 2s: *syncing-v2, 14m: *synced-v2}
    want: succeeded at 14m0s
    says: waiting for a hook

  # External Secrets
  - name: an external secret's old Ready does not pass
    <<: *secret
    then: {20s: *secret-error}
    want: failed at 2m35s
    says: could not get secret data
  - name: it passes as soon as this generation is synced
    <<: *secret
    then: {1s: {status: {syncedResourceVersion: 2-abc}}}
    want: succeeded at 1s
  - name: one that is synced only once cannot prove a change
    <<: *secret
    apply: {spec: {refreshPolicy: CreatedOnce}}
    want: unchecked at 5s
  - name: nor can one without a refresh interval
    <<: *secret
    apply: {spec: {refreshInterval: "0"}}
    want: unchecked at 5s
  - name: its eighth try is waited for
    <<: *secret
    then: {1s: *secret-error, 2m8s: {status: {syncedResourceVersion: 2-abc, conditions: [Ready=True]}}}
    want: succeeded at 2m8s
  - name: one that has long been failing gets the longest back-off
    kind: external-secrets.io/ExternalSecret
    before: {spec: {data: old}, <<: *secret-error}
    then: {6m50s: {status: {syncedResourceVersion: 1-abc, conditions: [Ready=True]}}}
    want: succeeded at 6m50s

  # Flux
  - name: a kustomization waits for its source's new revision
    <<: *kustomization
    then: {4s: {status: {conditions: [Ready=Unknown/Progressing@1]}}, 20s: {status: {conditions: [Ready=False/BuildFailed@1 no such path]}}}
    beside: [*oci-source]
    want: failed at 3m20s
    says: no such path
  - name: so does a Helm release
    kind: helm.toolkit.fluxcd.io/HelmRelease
    before: {spec: {chartRef: {kind: OCIRepository, name: main}}, status: {<<: *flux-ready, lastAttemptedRevisionDigest: "sha256:aaa"}}
    then:
      9s: {status: {conditions: [Ready=Unknown/Progressing@1], lastAttemptedRevisionDigest: "sha256:bbb"}}
      30s: {status: *flux-ready}
    beside: [*oci-source]
    want: succeeded at 30s
  - name: a failure on the source's earlier revision does not count
    kind: helm.toolkit.fluxcd.io/HelmRelease
    before:
      spec: {chartRef: {kind: OCIRepository, name: main}}
      status: {observedGeneration: 1, conditions: [Stalled=True/RetriesExceeded@1, Ready=False@1], lastAttemptedRevisionDigest: "sha256:aaa"}
    then: {9s: {status: {<<: *flux-ready, lastAttemptedRevisionDigest: "sha256:bbb"}}}
    beside: [*oci-source]
    want: succeeded at 9s
  - name: a change of the source that brings no new revision passes
    <<: *kustomization
    beside: [{<<: *oci-source, then: {3s: {status: {observedGeneration: 2, conditions: [Ready=True/Succeeded@2]}}}}]
    want: succeeded at 3s
  - name: a wait for a dependency is no error, and does not stall
    kind: helm.toolkit.fluxcd.io/HelmRelease
    apply: {spec: {dependsOn: [{name: db}]}, status: {observedGeneration: -1}}
    then:
      1s: {status: {conditions: ["Ready=False/DependencyNotReady@1 unable to get 'infra/db' dependency"]}}
      12m: {status: *flux-ready}
    want: succeeded at 12m0s
    says: infra/db
  - name: a long Helm install does not stall
    kind: helm.toolkit.fluxcd.io/HelmRelease
    apply: {spec: {timeout: 30m}, status: {observedGeneration: -1}}
    then: {1s: {status: {conditions: [Reconciling=True/Progressing@1, Ready=Unknown/Progressing@1 Running install]}}, 25m: {status: *flux-ready}}
    want: succeeded at 25m0s
    says: Running install
  - name: the manifest suspends a kustomization
    <<: *kustomization
    apply: {spec: {suspend: true}}
    then: {1s: {status: {observedGeneration: 2}}}
    want: succeeded at 0s
    says: is paused, as the manifest asks
  - name: or creates it suspended
    kind: kustomize.toolkit.fluxcd.io/Kustomization
    apply: {spec: {suspend: true}, status: {observedGeneration: -1}}
    want: succeeded at 0s
  - name: a change to one that someone else has suspended stalls at once
    kind: kustomize.toolkit.fluxcd.io/Kustomization
    before: {spec: {suspend: true}, status: *flux-ready}
    apply: {spec: {path: new}}
    want: stalled at 0s
    says: Paused

  # Crossplane
  - name: a managed resource cannot prove an update
    kind: rds.aws.upbound.io/Instance
    before: {spec: {forProvider: {size: 1}}, status: *available}
    apply: {spec: {forProvider: {size: 2}}}
    then: {1s: &restamped {status: {conditions: [Synced=True/ReconcileSuccess@2, Ready=True/Available]}}}
    want: unchecked at 5s
  - name: nor can a claim
    kind: platform.example.org/Database
    before: {spec: {compositionRef: {name: db}}, status: *available}
    apply: {spec: {size: 2}}
    then: {1s: *restamped}
    want: unchecked at 5s
  - name: a composite's error gets the time that its parts need
    kind: platform.example.org/Database
    apply: {spec: {crossplane: {compositionRef: {name: db}}}}
    then: {1s: {status: {conditions: [Ready=False/Creating, Synced=False/ReconcileError Unsynced resources]}}, 8m: {status: *available}}
    want: succeeded at 8m0s
  - name: a long creation does not stall
    kind: rds.aws.upbound.io/Instance
    apply: {spec: {forProvider: {size: 1}}}
    then: {1s: {status: {conditions: [Ready=False/Creating, Synced=True/ReconcileSuccess@1]}}, 20m: {status: *available}}
    want: succeeded at 20m0s
  - name: the manifest pauses a managed resource
    kind: rds.aws.upbound.io/Instance
    apply: {metadata: {annotations: {crossplane.io/paused: "true"}}}
    then: {1s: {status: {conditions: [Synced=False/ReconcilePaused]}}}
    want: succeeded at 0s
    says: is paused

  # Strimzi
  - name: a node pool cannot prove an update
    kind: kafka.strimzi.io/KafkaNodePool
    before: {spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3}}
    apply: {spec: {resources: {requests: {cpu: 64}}}}
    then: {1s: {status: {observedGeneration: 2}}}
    want: unchecked at 30s
    says: does not show whether
  - name: the manifest pauses and changes a Kafka
    kind: kafka.strimzi.io/Kafka
    before: {spec: {version: 1}, status: {observedGeneration: 1, conditions: [Ready=True]}}
    apply: {metadata: {annotations: {strimzi.io/pause-reconciliation: "true"}}, spec: {version: 2}}
    then: {1s: {status: {conditions: [ReconciliationPaused=True]}}}
    want: succeeded at 0s
  - name: a Kafka's old error does not fail the roll that mends it
    kind: kafka.strimzi.io/Kafka
    before: {spec: {version: 1}, status: {observedGeneration: 1, conditions: [NotReady=True/TimeoutException]}}
    apply: {spec: {version: 2}}
    then: {8m: {status: {observedGeneration: 2, conditions: [Ready=True]}}}
    want: succeeded at 8m0s

  # KEDA
  - name: a scaled object is not ready before its first poll
    kind: keda.sh/ScaledObject
    apply: {spec: {triggers: [{type: prometheus}]}}
    then:
      1s: {status: {conditions: [Ready=Unknown, Active=Unknown]}}
      2s: {status: {conditions: [Ready=True, Active=Unknown]}}
      3s: {status: {conditions: [Ready=False/TriggerError no such host, Active=False]}}
    want: failed at 3m3s
    says: no such host
  - name: a pause of scaling in hides no error
    kind: keda.sh/ScaledObject
    apply: {metadata: {annotations: {autoscaling.keda.sh/paused-scale-in: "true"}}}
    then: {1s: {status: {conditions: [Ready=False/TriggerError, Active=False, Paused=True]}}}
    want: failed at 3m1s
  - name: one that is held at a count is not polled
    kind: keda.sh/ScaledObject
    apply: {metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "2"}}}
    then: {1s: {status: {conditions: [Ready=Unknown, Active=Unknown, Paused=True]}}}
    want: succeeded at 1s

  # Gateway API
  - name: a route's parent never answers
    kind: *route
    apply: {spec: {parentRefs: [{name: internal}, {name: pubilc}]}}
    then: {1s: {status: {parents: [{parentRef: {name: internal}, conditions: [Accepted=True@1]}]}}}
    want: unchecked at 30s
    says: not all of its parentRefs have accepted it, only \[internal\]
  - name: a route moves to a gateway of the same name in another namespace
    kind: *route
    before: {spec: {parentRefs: [{name: edge}]}, status: {parents: [&old-parent {parentRef: {name: edge, namespace: shop}, conditions: [Accepted=True@1]}]}}
    apply: {spec: {parentRefs: [{name: edge, namespace: infra}]}}
    then: {7s: {status: {parents: [*old-parent, {parentRef: {name: edge, namespace: infra}, conditions: [Accepted=True@2]}]}}}
    want: succeeded at 7s
  - name: a gateway's default status is no answer
    kind: gateway.networking.k8s.io/Gateway
    apply: {status: {conditions: [{type: Programmed, status: Unknown, reason: Pending, lastTransitionTime: "1970-01-01T00:00:00Z"}]}}
    want: stalled at 10m0s
    says: is its operator running

  # cert-manager
  - name: a denied certificate fails at once
    <<: *certificate
    then: {1s: *issuing, 2s: {status: {conditions: [Ready=False/DoesNotExist@1, Issuing=False/PolicyViolation@1 the name is not allowed]}}}
    want: failed at 2s
    says: the name is not allowed
  - name: a certificate's request says that the issuer is missing
    <<: *certificate
    then: {1s: *issuing}
    beside:
      - kind: cert-manager.io/CertificateRequest
        child: true
        then: {2s: {status: {conditions: [Approved=True, Ready=False/Pending Referenced Issuer not found]}}}
    want: failed at 2m2s
    says: Referenced Issuer not found
  - name: a request that waits for its ACME order is no error
    <<: *certificate
    then: {1s: *issuing, 6m: {status: {conditions: [Ready=True@1]}}}
    beside:
      - kind: cert-manager.io/CertificateRequest
        child: true
        then: {2s: {status: {conditions: [Approved=True, Ready=False/Pending Waiting on certificate issuance from order]}}}
    want: succeeded at 6m0s

  # CloudNativePG
  - name: a cluster that wakes from hibernation is not ready yet
    kind: postgresql.cnpg.io/Cluster
    before:
      metadata: {annotations: {cnpg.io/hibernation: "on"}}
      status: {phase: &healthy Cluster in healthy state, conditions: [Ready=True, cnpg.io/hibernation=True/Hibernated]}
    apply: {metadata: {annotations: {cnpg.io/hibernation: "off"}}}
    then: {8s: {status: {phase: Waiting for the instances, conditions: [Ready=False]}}, 40s: &up {status: {phase: *healthy, conditions: [Ready=True]}}}
    want: succeeded at 40s
  - name: nor is one that an annotation restarts
    kind: postgresql.cnpg.io/Cluster
    before: *up
    apply: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}
    then: {2s: {status: {phase: Upgrading cluster}}, 40s: *up}
    want: succeeded at 40s
  - name: a long restore does not stall
    kind: postgresql.cnpg.io/Cluster
    apply: {spec: {bootstrap: {recovery: {}}}}
    then: {1s: {status: {phase: Setting up primary}}, 30m: *up}
    want: succeeded at 30m0s
  - name: a database's failed update keeps the old generation
    kind: postgresql.cnpg.io/Database
    before: {spec: {owner: app}, status: {observedGeneration: 1, applied: true}}
    apply: {spec: {owner: nobody}}
    then: {1s: {status: {applied: false, message: role nobody does not exist}}}
    want: failed at 5m1s
    says: role nobody does not exist

  # Elastic and Prometheus
  - name: a long migration of data does not stall
    kind: elasticsearch.k8s.elastic.co/Elasticsearch
    apply: {spec: {count: 2}}
    then: {1s: {status: {observedGeneration: 1, phase: MigratingData, health: green}}, 40m: {status: {phase: Ready}}}
    want: succeeded at 40m0s
  - name: a paused Prometheus is not called ready
    kind: monitoring.coreos.com/Prometheus
    before: {spec: {version: 1}, status: {conditions: [Available=True@1, Reconciled=True@1]}}
    apply: {spec: {version: 2, paused: true}}
    then: {1s: {status: {conditions: [Available=True@2, Reconciled=True@2]}}}
    want: succeeded at 0s
    says: is paused, as the manifest asks

  # Any kind
  - name: a kind with a rule gets no status
    <<: *certificate
    want: stalled at 10m0s
    says: is its operator running
  - name: or gets it late
    <<: *certificate
    then: {3m: {status: {conditions: [Ready=True@1]}}}
    want: succeeded at 3m0s
  - name: a kind that may not report is unchecked
    kind: example.com/Widget
    apply: {spec: {size: 1}}
    want: unchecked at 30s
  - name: unless the object has reported before
    <<: *widget
    apply: {spec: {size: 2}, status: null}
    want: stalled at 10m0s
  - name: a status without a generation that stays as it was proves nothing
    <<: *widget
    want: unchecked at 5s
  - name: one that the operator writes again does
    <<: *widget
    then: {2s: {status: {size: 2}}}
    want: succeeded at 5s
  - name: a status that moves on is progress
    <<: *widget
    then: {1s: {status: {conditions: null, phase: Restoring, progress: 10%}}, 8m: {status: {progress: 60%}}, 16m: {status: {phase: Running}}}
    want: succeeded at 16m0s
  - name: one that goes round in circles is not
    <<: *widget
    then: {1s: {status: {phase: Pending}}, 1m: {status: {phase: Creating}}, 5m: {status: {phase: Pending}}, 9m: {status: {phase: Creating}}}
    want: stalled at 11m0s
  - name: a child's error explains a stall
    <<: *widget
    then: {1s: {status: {phase: Creating}}}
    beside: [{kind: example.com/Shard, child: true, then: {10s: {status: {phase: Failed, message: no such zone}}}}]
    want: stalled at 10m10s
    says: shard "main".*no such zone
  - name: ready beside a sign of trouble is unchecked
    <<: *widget
    then: {1s: {status: {components: [{name: cache, phase: Failed}]}}}
    want: unchecked at 5s
    says: components\[cache\].phase is Failed
  - name: a queue's suspension is waited out
    kind: ray.io/RayJob
    apply: {metadata: {labels: {kueue.x-k8s.io/queue-name: gpu}}, spec: {suspend: true}}
    then: {1s: {status: {phase: Pending}}, 1m: {spec: {suspend: false}, status: {phase: Succeeded}}}
    want: succeeded at 1m0s
