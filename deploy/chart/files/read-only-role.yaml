# All that the commands read, other than serve and doctor. Bind it to whoever runs them.
# `make manifests` copies this file into the chart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-extender-reader
rules:
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - services
    verbs: &read [get, list, watch]
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: *read}
  # For autoscalers' own verdicts, and for doctor, to learn whether batches have stopped.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: *read}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *read}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: *read}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools], verbs: *read}
  - {apiGroups: [kueue.x-k8s.io], resources: [resourceflavors], verbs: *read}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: *read}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *read}
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules]
    verbs: *read
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: *read}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: *read
