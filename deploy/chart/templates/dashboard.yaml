{{- if .Values.monitoring.dashboard -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kube-extender.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kube-extender.selector" . | nindent 4 }}
    grafana_dashboard: "1"
  {{- include "kube-extender.monitoringLabels" . }}
data:
  kube-extender.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
