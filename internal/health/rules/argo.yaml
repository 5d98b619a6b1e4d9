# Argo Rollouts. An inconclusive run waits for a person's decision.
- apiVersion: argoproj.io/v1alpha1
  kinds: [AnalysisRun, Experiment]
  failed: status.phase in ['Failed', 'Error']
  current: status.phase == 'Successful'
  busy: status.phase == 'Running'

# Argo Workflows.
- apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  failed: status.phase in ['Failed', 'Error']
  current: status.phase == 'Succeeded'
  busy: status.phase == 'Running'
- apiVersion: argoproj.io/v1alpha1
  kind: CronWorkflow
  retrying: status.isTrue('SpecError') || status.isTrue('SubmissionError')
  # Like a CronJob, it has nothing to show before its first run.
  current: "true"

# Argo CD. The status has no generation, but repeats the source and destination that it was computed for. A failed
# sync is only tried again for a new commit.
# Without pruning, an Application stays OutOfSync after a sync that has succeeded.
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  observed: >-
    status.?conditions.orValue([]).exists(c, c.type in ['InvalidSpecError', 'ComparisonError']) ||
    (has(spec.sources) && size(spec.sources) > 0 ?
      has(status.sync.comparedTo.sources) && equivalent(spec.sources, status.sync.comparedTo.sources) :
      equivalent(spec.source, status.sync.comparedTo.source)) &&
    (!has(status.sync.comparedTo.destination) || spec.destination.all(field,
      equivalent(spec.destination[field], status.sync.comparedTo.destination[?field].orValue(''))))
  inProgress: &syncing has(self.operation) || status.operationState.phase in ['Running', 'Terminating']
  busy: *syncing
  failed: >-
    status.operationState.phase in ['Failed', 'Error'] && status.sync.status != 'Unknown' &&
    ['revision', 'revisions'].all(f, status.operationState.?syncResult[?f] == status.sync[?f]) &&
    ['source', 'sources'].all(f, !status.operationState.?syncResult[?f].hasValue() || !status.sync.?comparedTo[?f].hasValue() ||
      equivalent(status.operationState.syncResult[f], status.sync.comparedTo[f]))
  retrying: >-
    status.health.status == 'Degraded' || status.conditions.exists(c, c.type in ['InvalidSpecError', 'ComparisonError', 'SyncError'])
  current: >-
    status.health.status == 'Healthy' && (status.sync.status == 'Synced' ||
      status.sync.status == 'OutOfSync' && !spec.syncPolicy.automated.?prune.orValue(false) &&
      status.resources.exists(r, r.?requiresPruning.orValue(false)) &&
      status.resources.all(r, r.?status.orValue('') != 'OutOfSync' || r.?requiresPruning.orValue(false)) ||
      status.sync.status == 'OutOfSync' && status.operationState.phase == 'Succeeded' &&
      timestamp(status.reconciledAt) >= timestamp(status.operationState.finishedAt) &&
      ['revision', 'revisions'].all(f, status.operationState.syncResult[?f] == status.sync[?f]) &&
      ['source', 'sources'].all(f, !status.operationState.syncResult[?f].hasValue() ||
        equivalent(status.operationState.syncResult[f], status.sync.comparedTo[f])))
  background: >-
    status.health.status == 'Suspended' ||
    has(status.sync) && !(spec.?syncPolicy.?automated.hasValue() && spec.syncPolicy.automated.?enabled.orValue(true))
  message: >-
    (['it is ' + status.sync.status + ' and ' + status.?health.?status.orValue('of unknown health')] +
      status.?conditions.orValue([]).filter(c, c.type.endsWith('Error')).map(c, c.message) +
      (status.?operationState.?phase.orValue('Succeeded') == 'Succeeded' ? [] :
        ['its last sync is ' + status.operationState.phase + ': ' + status.operationState.?message.orValue('')])).join('; ')
  grace: 5m
  # It looks for new commits this often.
  maxBackoff: 3m
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  retrying: status.isTrue('ErrorOccurred') || status.reason('ResourcesUpToDate').endsWith('Error')
  current: status.isTrue('ResourcesUpToDate') && !status.isTrue('RolloutProgressing')
  busy: status.isTrue('RolloutProgressing')

# Argo Events.
- apiVersion: argoproj.io/v1alpha1
  kinds: [EventBus, EventSource, Sensor]
  retrying: status.conditions.exists(c, c.status == 'False')
  current: status.isTrue('Deployed')

- apiVersion: argoproj.io/v1alpha1
  kinds: [AnalysisTemplate, ClusterAnalysisTemplate, WorkflowTemplate, ClusterWorkflowTemplate, WorkflowEventBinding, AppProject]
  configuration: true
