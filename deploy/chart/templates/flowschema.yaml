{{- if and .Values.flowSchema (include "kube-extender.schedules" .) }}
{{- /* The priority levels and precedences that Kubernetes gives its own scheduler. */}}
{{- $name := include "kube-extender.name" . }}
{{- $account := dict "name" $name "namespace" .Release.Namespace }}
{{- $subjects := list (dict "kind" "ServiceAccount" "serviceAccount" $account) }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}-leader-election
  labels:
    {{- include "kube-extender.selector" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: {{ toJson $subjects }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels:
    {{- include "kube-extender.selector" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects: {{ toJson $subjects }}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
{{- end }}
