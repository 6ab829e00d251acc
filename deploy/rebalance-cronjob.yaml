# Runs `rebalance --apply` every hour. Apply read-only-role.yaml first, and set the image.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-extender-rebalance
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: rebalance, namespace: kube-extender-rebalance}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-extender-evictor}
rules:
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Without this it works too, and leaves no Events.
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-extender-rebalance-evictor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-extender-evictor}
subjects:
  - {kind: ServiceAccount, name: rebalance, namespace: kube-extender-rebalance}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-extender-rebalance-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-extender-reader}
subjects:
  - {kind: ServiceAccount, name: rebalance, namespace: kube-extender-rebalance}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: rebalance, namespace: kube-extender-rebalance}
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid  # two runs would not know of each other's moves
  jobTemplate:
    spec:
      backoffLimit: 0  # it exits 1 if something cannot be repaired, which another try would not change
      activeDeadlineSeconds: 3000
      template:
        spec:
          serviceAccountName: rebalance
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: rebalance
              image: kube-extender:0.2.0
              args: [rebalance, --apply, --yes, --max-moves=20]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
