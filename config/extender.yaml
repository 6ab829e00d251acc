# Every setting, at its default. See docs/configuration.md.

# List every profile of the scheduler that calls the extender. Their pods get flavors and new RuntimeClass
# tolerations, and are picked up after a restart. Other pods are handled once they reach `filter`.
schedulerNames: [default-scheduler]

# Place queued pods many at a time.
batching: true
# With batching, the most bindings and Scheduled Events to write in a second.
writesPerSecond: 2000

# The arguments of the InterPodAffinity plugin. `scheduler-config` passes them on where that plugin stays on.
affinity:
  # 0 to 100. The score that a running pod's required affinity gives to its domain.
  hardPodAffinityWeight: 1
  # Do not score affinity for a pod that has no preferred terms of its own.
  ignorePreferredTermsOfExistingPods: false

# The arguments of the PodTopologySpread plugin, for pods that have no constraints of their own.
topologySpread:
  # System prefers to spread by hostname with maxSkew 3, and by zone with 5. List uses the next key instead.
  defaultingType: System
  # Without a labelSelector, for example:
  # {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
  defaultConstraints: []

preemption:
  # Do not evict pods that have preemptionPolicy: Never.
  protectNonPreempting: false
  # `strict` never exceeds a PodDisruptionBudget.
  disruptionBudgets: bestEffort
  # `never` evicts nobody for anti-affinity or a cap, and the extender deletes no pods.
  evictForAffinity: sameNode

runtimeClasses:
  # Apply a RuntimeClass's edits to pending pods. `false` trusts what a pod got when it was created.
  live: true

# Pools of nodes for gated pods.
flavors: []
# In order of preference, for example:
# flavors:
#   - name: reserved  # a name alone reads Kueue's ResourceFlavor
#   - name: spot
#     nodeLabels: {pool: spot}
#     nodeTaints: [{key: spot, value: "true", effect: NoSchedule}]
#     autoscaled: true
#     roomByPreemption: false

profiles: []
# If the scheduler packs bins or adds node affinity, say the same here:
# profiles:
#   - schedulerName: default-scheduler
#     pluginConfig:
#       - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}
