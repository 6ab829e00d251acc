{{- define "kube-extender.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* Empty if the scheduler is switched off. Values that were reused from 0.1.0 lack the key. */}}
{{- define "kube-extender.schedules" -}}
{{- if dig "enabled" true .Values.scheduler }}true{{ end -}}
{{- end }}

{{- define "kube-extender.reportName" -}}
{{- include "kube-extender.name" . | trunc 56 | trimSuffix "-" -}}-report
{{- end }}

{{/* Not the scheduler's, so that its Service, its budget and `doctor` leave these pods alone. */}}
{{- define "kube-extender.reportSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-report
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kube-extender.reportMetadata" -}}
name: {{ include "kube-extender.reportName" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kube-extender.reportSelector" . | nindent 2 }}
{{- end }}

{{/* Where a pod of ours may run, and as whom. */}}
{{- define "kube-extender.podSettings" -}}
{{- range $key := list "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
{{- with get $.Values $key }}
{{- dict $key . | toYaml }}
{{ end }}
{{- end -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "kube-extender.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Further labels may follow it. */}}
{{- define "kube-extender.metadata" -}}
name: {{ include "kube-extender.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kube-extender.selector" . | nindent 2 }}
{{- end }}

{{- define "kube-extender.monitoringLabels" -}}
{{- range $key, $value := .Values.monitoring.labels }}
    {{ $key }}: {{ $value | quote }}
{{- end }}
{{- end }}

{{- define "kube-extender.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "kube-extender.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Whoever reaches the verbs can place pods, so only the scheduler in the same pod may. */}}
{{- define "kube-extender.listen" -}}127.0.0.1:8888{{- end }}

{{- define "kube-extender.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
