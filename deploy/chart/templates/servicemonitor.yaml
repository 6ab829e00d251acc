{{- if and .Values.monitoring.serviceMonitor (include "kube-extender.schedules" .) -}}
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
    # The scheduler makes its own certificate, and admits a token that may get /metrics.
    - port: scheduler
      path: /metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig: {insecureSkipVerify: true}
      # A job of its own, or its process would count as an extender on the dashboard.
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "kube-extender.name" . }}-scheduler}
{{- end }}
