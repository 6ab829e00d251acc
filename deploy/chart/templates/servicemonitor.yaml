{{- if .Values.monitoring.serviceMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
  {{- include "kube-extender.monitoringLabels" . }}
spec:
  selector:
    matchLabels:
      {{- include "kube-extender.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics}
{{- end }}
