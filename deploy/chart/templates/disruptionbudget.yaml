{{- if include "kube-extender.schedules" . -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kube-extender.selector" . | nindent 6 }}
{{- end }}
