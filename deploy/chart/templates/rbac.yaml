{{- if include "kube-extender.schedules" . -}}
{{- $name := include "kube-extender.name" . -}}
{{- $config := .Values.config -}}
{{- $readsKueue := false -}}
{{- range $config.flavors -}}
{{- if not (pick . "nodeLabels" "nodeTaints" "tolerations") -}}{{- $readsKueue = true -}}{{- end -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
---
# All that the extender needs. The scheduler has Kubernetes' own roles, bound below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "kube-extender.selector" . | nindent 4 }}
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
  {{- if $readsKueue }}
  - {apiGroups: [kueue.x-k8s.io], resources: [resourceflavors], verbs: [list, watch]}
  {{- end }}
  - {apiGroups: [""], resources: [events, pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- if eq $config.preemption.evictForAffinity "sameNode" }}
  # preemption.evictForAffinity
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if or $config.runtimeClasses.live $config.flavors }}
  # runtimeClasses.live, flavors
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
{{- $roles := dict "" $name "-scheduler" "system:kube-scheduler" "-volumes" "system:volume-scheduler" }}
{{- range $suffix, $role := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}{{ $suffix }}
  labels:
    {{- include "kube-extender.selector" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
{{ include "kube-extender.subjects" $ }}
{{- end }}
---
# The scheduler holds this Lease, and the extender watches it to learn whether its scheduler leads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Values.schedulerName | quote }}]
    verbs: [get, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "kube-extender.subjects" . }}
{{- end }}
