{{- if include "kube-extender.schedules" . -}}
# For finding the metrics of each replica. It leads to no verb.
apiVersion: v1
kind: Service
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "kube-extender.selector" . | nindent 4 }}
  ports:
    # By number: before Kubernetes 1.33 a Service cannot find a sidecar's port by its name.
    - {name: metrics, port: 8889, targetPort: 8889}
    - {name: scheduler, port: 10259, targetPort: 10259}
{{- end }}
