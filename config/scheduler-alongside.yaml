apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: kube-scheduler
  resourceNamespace: kube-system
profiles:
- schedulerName: default-scheduler
  pluginConfig:
  - name: InterPodAffinity
    args:
      hardPodAffinityWeight: 1
      ignorePreferredTermsOfExistingPods: false
extenders:
- urlPrefix: http://127.0.0.1:8888
  filterVerb: filter
  preemptVerb: preempt
  bindVerb: bind
  nodeCacheCapable: true
  ignorable: false
  httpTimeout: 40s
