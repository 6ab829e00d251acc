# alongside: the scheduler's InterPodAffinity plugin stays on, and the extender checks again.
# offload: the plugin is off, and the extender alone judges pod affinity.
# full: PodTopologySpread is off too. On a large cluster that speeds up the pods that no batch takes.
mode: alongside

# Pods choose this scheduler with spec.schedulerName. It also names the leader's Lease.
schedulerName: kube-extender

# One replica leads; the others keep a warm cache.
replicas: 2

# The extender's configuration file. The chart sets schedulerNames, and grants the write
# permissions that these settings need.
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
  logFormat: json
  logLevel: info
  # Where probes and metrics listen; "[::]" on an IPv6 cluster. The verbs stay on loopback.
  probeHost: 0.0.0.0
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

scheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""  # empty: the cluster's own version
    pullPolicy: IfNotPresent
  extraArgs: []
  # The profile's pluginConfig, such as bin packing or addedAffinity. The extender follows it too.
  pluginConfig: []
  # Further top-level keys of the KubeSchedulerConfiguration.
  # clientConnection starts from {qps: 500, burst: 1000}.
  settings: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}

routing:
  # New pods in a namespace labelled kube-extender.dev/schedule=true get this scheduler, and with
  # kube-extender.dev/flavor=true the flavor gate. Needs MutatingAdmissionPolicy.
  enabled: false

monitoring:
  serviceMonitor: false  # for the extender and the scheduler; needs the Prometheus Operator
  alerts: false  # a PrometheusRule; needs serviceMonitor
  dashboard: false  # a ConfigMap for Grafana's dashboard sidecar
  labels: {}  # added to those three, for your Prometheus's selectors

# FlowSchemas that give these pods the same share of the API server as the default scheduler has.
flowSchema: false

affinity: {}
imagePullSecrets: []
nodeSelector: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
tolerations: []
