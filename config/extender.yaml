# Every setting, at its default. See docs/configuration.md.
schedulerNames: [default-scheduler]
batching: true
writesPerSecond: 2000  # bindings, and the Events of batches
affinity:
  hardPodAffinityWeight: 1
  ignorePreferredTermsOfExistingPods: false
topologySpread:
  defaultingType: System  # or List, with constraints such as
  defaultConstraints: []  # {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
preemption:
  protectNonPreempting: false
  disruptionBudgets: bestEffort  # or strict
  evictForAffinity: sameNode  # or never
runtimeClasses:
  live: true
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
