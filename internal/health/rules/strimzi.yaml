# A failed reconciliation sets NotReady, with the exception as its reason. The next comes two minutes later.
- apiVersion: kafka.strimzi.io/v1beta2
  retrying: status.isTrue('NotReady') && status.reason('NotReady') != 'Creating'
  grace: 5m
# A pool is rolled as a part of its Kafka. It gets its observedGeneration before that begins, and the Kafka stays Ready.
- apiVersion: kafka.strimzi.io/v1beta2
  kind: KafkaNodePool
  hidesUpdates: "true"
