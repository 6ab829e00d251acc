# A made-up cluster, in the form of `kubectl get -o yaml` with the uninteresting fields left out.
#
#   node  zone  runs
#   n1    a     web, db
#   n2    a     web
#   n3    b     web, cache
#   n4    b     batch (low priority); tainted for GPU work
#
# shop/db-1 is pending: db-0 keeps it out of zone a, n3 is too full, and n4 is tainted.
# shop/cache-0 must be in its database's zone, and no longer is.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop}

  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: best-effort}
    value: -10

  - apiVersion: v1
    kind: Node
    metadata:
      name: n1
      labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: a}
    status: &node-status
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: n2
      labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: a}
    status: *node-status
  - apiVersion: v1
    kind: Node
    metadata:
      name: n3
      labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: b}
    status: *node-status
  - apiVersion: v1
    kind: Node
    metadata:
      name: n4
      labels: {kubernetes.io/hostname: n4, topology.kubernetes.io/zone: b}
    spec:
      taints: [{key: gpu, value: "true", effect: NoSchedule}]
    status: *node-status

  # The Deployment shop/web: three replicas, one a node.
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d4cf56db6-8kq2x
      namespace: shop
      labels: &web-labels {app: web, pod-template-hash: 6d4cf56db6}
      ownerReferences: &web [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d4cf56db6, controller: true}]
    spec:
      nodeName: n1
      containers: &web-containers
        - name: web
          image: example.com/web:1
          resources: {requests: {cpu: 500m, memory: 512Mi}}
      affinity: &away-from-web
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: web}}
    status: &running
      phase: Running
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: web-6d4cf56db6-m7zpd, namespace: shop, labels: *web-labels, ownerReferences: *web}
    spec: {nodeName: n2, containers: *web-containers, affinity: *away-from-web}
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: {name: web-6d4cf56db6-x5w9t, namespace: shop, labels: *web-labels, ownerReferences: *web}
    spec: {nodeName: n3, containers: *web-containers, affinity: *away-from-web}
    status: *running

  # The StatefulSet shop/db: two replicas, one a zone.
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      namespace: shop
      labels: {app: db}
      ownerReferences: &db [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
    spec:
      nodeName: n1
      containers: &db-containers
        - name: db
          image: example.com/db:1
          resources: {requests: {cpu: "3", memory: 4Gi}}
      affinity: &away-from-db
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              labelSelector: {matchLabels: {app: db}}
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: {name: db-1, namespace: shop, labels: {app: db}, ownerReferences: *db}
    spec: {containers: *db-containers, affinity: *away-from-db}
    status: {phase: Pending}

  - apiVersion: v1
    kind: Pod
    metadata: {name: cache-0, namespace: shop, labels: {app: cache}}
    spec:
      nodeName: n3
      containers:
        - name: cache
          image: example.com/cache:1
          resources: {requests: {cpu: 1500m, memory: 4Gi}}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              labelSelector: {matchLabels: {app: db}}
    status: *running

  - apiVersion: v1
    kind: Pod
    metadata: {name: batch-0, namespace: shop, labels: {app: batch}}
    spec:
      nodeName: n4
      priorityClassName: best-effort
      priority: -10
      tolerations: [{key: gpu, operator: Exists}]
      containers:
        - name: batch
          image: example.com/batch:1
          resources: {requests: {cpu: "1", memory: 4Gi}}
    status: *running
---
apiVersion: policy/v1
kind: PodDisruptionBudgetList
items: []
