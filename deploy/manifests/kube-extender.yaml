# The chart with its default values. Written by `make manifests`.
---
# Source: kube-extender/templates/disruptionbudget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-extender
      app.kubernetes.io/instance: "kube-extender"

---
# Source: kube-extender/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
---
# Source: kube-extender/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
data:
  extender.yaml: |
    schedulerNames: ["kube-extender"]
    affinity:
      hardPodAffinityWeight: 1
      ignorePreferredTermsOfExistingPods: false
    batching: true
    flavors: []
    preemption:
      disruptionBudgets: bestEffort
      evictForAffinity: sameNode
      protectNonPreempting: false
    runtimeClasses:
      live: true
    topologySpread:
      defaultConstraints: []
      defaultingType: System
    writesPerSecond: 2000
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceName: "kube-extender"
      resourceNamespace: "kube-extender"
    profiles:
      - schedulerName: "kube-extender"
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
    clientConnection:
      burst: 1000
      qps: 500

---
# Source: kube-extender/templates/rbac.yaml
# All that the extender needs. The scheduler has Kubernetes' own roles, bound below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-extender
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules]
    verbs: [list, watch]
  # Their selectors are those of the default spread constraints.
  - {apiGroups: [""], resources: [replicationcontrollers, services], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events, pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  # preemption.evictForAffinity
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  # runtimeClasses.live, flavors
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
# Source: kube-extender/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-extender
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kube-extender"}
subjects:
  - kind: ServiceAccount
    name: kube-extender
    namespace: "kube-extender"
---
# Source: kube-extender/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-extender-scheduler
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - kind: ServiceAccount
    name: kube-extender
    namespace: "kube-extender"
---
# Source: kube-extender/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-extender-volumes
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - kind: ServiceAccount
    name: kube-extender
    namespace: "kube-extender"
---
# Source: kube-extender/templates/rbac.yaml
# The scheduler holds this Lease, and the extender watches it to learn whether its scheduler leads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["kube-extender"]
    verbs: [get, update, watch]
---
# Source: kube-extender/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-extender}
subjects:
  - kind: ServiceAccount
    name: kube-extender
    namespace: "kube-extender"

---
# Source: kube-extender/templates/service.yaml
# For finding the metrics of each replica. It leads to no verb.
apiVersion: v1
kind: Service
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
  ports:
    # By number: before Kubernetes 1.33 a Service cannot find a sidecar's port by its name.
    - {name: metrics, port: 8889, targetPort: 8889}
    - {name: scheduler, port: 10259, targetPort: 10259}

---
# Source: kube-extender/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-extender
  namespace: "kube-extender"
  labels:
    app.kubernetes.io/name: kube-extender
    app.kubernetes.io/instance: "kube-extender"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-extender
      app.kubernetes.io/instance: "kube-extender"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-extender
        app.kubernetes.io/instance: "kube-extender"
      annotations:
        # Neither process rereads its configuration, so a change must replace the pods.
        checksum/config: 0d450eb085d4698966627f099a6498a201d678cf7806f2f437a8b92962d08fc7
    spec:
      serviceAccountName: kube-extender
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kube-extender
              app.kubernetes.io/instance: "kube-extender"
      # A sidecar: it is ready before the scheduler starts, and stops after the scheduler has.
      initContainers:
        - name: extender
          restartPolicy: Always
          image: kube-extender:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/kube-extender/extender.yaml
            - --listen=127.0.0.1:8888
            - --probe-listen=0.0.0.0:8889
            - --leader-lease=kube-extender/kube-extender
            - --config-pipe
            - /etc/kube-extender/scheduler.yaml
            - /run/kube-extender/scheduler.yaml
            - --log-format=json
            - --log-level=info
          ports:
            - {name: metrics, containerPort: 8889}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 43200  # a day: a restart would only begin the list again
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
            terminationGracePeriodSeconds: 2  # a hung process does not act on SIGTERM
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-extender, readOnly: true}
            - {name: pipe, mountPath: /run/kube-extender}
      containers:
        - name: scheduler
          image: registry.k8s.io/kube-scheduler:v1.34.3
          imagePullPolicy: IfNotPresent
          command: [kube-scheduler]
          args:
            # A pipe. The scheduler waits here, away from the Lease, until its extender can work.
            - --config=/run/kube-extender/scheduler.yaml
            # Saves a role in kube-system. Tokens still open the scheduler's own /metrics.
            - --authentication-skip-lookup=true
          ports:
            - {name: scheduler, containerPort: 10259}
          startupProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 86400  # a day of waiting at the pipe
          # The extender's port. If it is dead or stale, the restart hands the Lease to another replica.
          livenessProbe:
            httpGet: {path: "/healthz?of=scheduler", port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          readinessProbe:
            httpGet: {path: /readyz, port: scheduler, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-extender, readOnly: true}
            - {name: pipe, mountPath: /run/kube-extender, readOnly: true}
      volumes:
        - name: pipe
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: config
          configMap:
            name: kube-extender
