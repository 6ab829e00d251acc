# alongside: the scheduler's InterPodAffinity plugin stays on, and the extender checks again.
# offload: the plugin is off, and the extender alone judges pod affinity.
# full: PodTopologySpread is off too. On a large cluster that speeds up the pods that no batch takes.
mode: alongside

# Pods choose this scheduler with spec.schedulerName. It also names the leader's Lease.
schedulerName: kube-extender

# One replica leads; the others keep a warm cache.
replicas: 2

# The extender's configuration file, which config/extender.yaml explains. The chart sets schedulerNames,
# and grants the write permissions that these settings need. A change replaces the pods one at a time.
config:
  affinity:
    hardPodAffinityWeight: 1
    ignorePreferredTermsOfExistingPods: false
  topologySpread:
    defaultingType: System
    defaultConstraints: []
  preemption:
    protectNonPreempting: false
    disruptionBudgets: bestEffort
    evictForAffinity: sameNode
  runtimeClasses:
    live: true
  flavors: []
  # Place the pods that are queued behind the scheduler's current one, many to a cycle.
  batching: true
  # The most bindings, and Events of batches, that the extender writes in a second.
  writesPerSecond: 2000

extender:
  image:
    # No image is published: build the Dockerfile and push it where your nodes can pull.
    repository: kube-extender
    tag: ""  # empty: the chart's appVersion
    pullPolicy: IfNotPresent
  logFormat: json  # or text
  logLevel: info
  # Where probes and metrics listen, on port 8889; "[::]" on an IPv6 cluster. The verbs stay on loopback.
  probeHost: 0.0.0.0
  # Memory grows with the number of pods in the cluster. See docs/performance.md.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

scheduler:
  enabled: true  # false, with report.enabled, installs only the answers
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty: the cluster's own version, so run `helm upgrade` after a cluster upgrade.
    # With `helm template`, pass --kube-version, where 1.34 means 1.34.0.
    tag: ""
    pullPolicy: IfNotPresent
  extraArgs: []  # flags for kube-scheduler
  # The profile's pluginConfig, such as bin packing or addedAffinity. The extender follows it too.
  # The arguments of InterPodAffinity and PodTopologySpread go under `config` instead.
  pluginConfig: []
  # Further top-level keys of the KubeSchedulerConfiguration.
  # clientConnection starts from {qps: 500, burst: 1000}, which is ten times stock's.
  settings: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}

report:
  # Runs `kube-extender report` under the read-only role, and serves its findings as metrics.
  enabled: false
  intervalSeconds: 300
  # A sweep may briefly double the memory that the cache takes.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

routing:
  # New pods in a namespace labelled kube-extender.dev/schedule=true get this scheduler, and with
  # kube-extender.dev/flavor=true the flavor gate. Needs MutatingAdmissionPolicy.
  # With `helm template`, pass --kube-version or --api-versions.
  enabled: false

monitoring:
  # Needs the Prometheus Operator. It also scrapes the scheduler, as the job kube-extender-scheduler, with
  # Prometheus's own token, which must be allowed to get /metrics.
  serviceMonitor: false
  alerts: false  # a PrometheusRule; needs serviceMonitor
  dashboard: false  # a ConfigMap for Grafana's dashboard sidecar; or import files/dashboard.json
  labels: {}  # added to those three, for your Prometheus's selectors

# FlowSchemas that give these pods the same share of the API server as the default scheduler has.
# Without them, the pods are throttled like an ordinary workload.
flowSchema: false

# Set a high class, so that the scheduler itself is not preempted.
priorityClassName: ""

# As in a pod.
affinity: {}
imagePullSecrets: []
nodeSelector: {}
podAnnotations: {}
podLabels: {}
tolerations: []
