{{- define "kube-extender.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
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
