{{- if (.Values.report).enabled -}}
{{- $name := include "kube-extender.reportName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kube-extender.reportMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "kube-extender.reportSelector" . | nindent 4 }}
rules:
  {{- (.Files.Get "files/read-only-role.yaml" | fromYaml).rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "kube-extender.reportSelector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kube-extender.reportMetadata" . | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "kube-extender.reportSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kube-extender.reportSelector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "kube-extender.podSettings" . | nindent 6 }}
      containers:
        - name: report
          {{- with .Values.extender.image }}
          image: {{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - report
            - --metrics-listen={{ .Values.extender.probeHost }}:8889
            - --interval={{ .Values.report.intervalSeconds | default 300 }}
            {{- if include "kube-extender.schedules" . }}
            - --config=/etc/kube-extender/extender.yaml
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8889}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- toYaml .Values.report.resources | nindent 12 }}
          securityContext:
            {{- include "kube-extender.containerSecurity" . | nindent 12 }}
      {{- if include "kube-extender.schedules" . }}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-extender, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "kube-extender.name" . }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kube-extender.reportMetadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "kube-extender.reportSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8889, targetPort: metrics}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kube-extender.reportMetadata" . | nindent 2 }}
  {{- include "kube-extender.monitoringLabels" . }}
spec:
  selector:
    matchLabels:
      {{- include "kube-extender.reportSelector" . | nindent 6 }}
  endpoints:
    # A finding's namespace is its workload's, and not this pod's.
    - {port: metrics, path: /metrics, honorLabels: true}
{{- end }}
{{- end }}
