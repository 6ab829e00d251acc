apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
data:
  extender.yaml: |
    schedulerNames: [{{ .Values.schedulerName | quote }}]
    {{- toYaml .Values.config | nindent 4 }}
  {{- /* A test keeps this equal to what `kube-extender scheduler-config` prints. */}}
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceName: {{ .Values.schedulerName | quote }}
      resourceNamespace: {{ .Release.Namespace | quote }}
    profiles:
      - schedulerName: {{ .Values.schedulerName | quote }}
        {{- if eq .Values.mode "offload" }}
        plugins:
          multiPoint:
            disabled:
              - name: InterPodAffinity
        {{- else }}
        pluginConfig:
          - name: InterPodAffinity
            args:
              {{- toYaml .Values.config.affinity | nindent 14 }}
        {{- end }}
    extenders:
      - urlPrefix: http://{{ include "kube-extender.listen" . }}
        filterVerb: filter
        preemptVerb: preempt
        bindVerb: bind
        {{- if eq .Values.mode "offload" }}
        prioritizeVerb: prioritize
        weight: 2
        {{- end }}
        nodeCacheCapable: true
        ignorable: false
        httpTimeout: 10s
    {{- with .Values.scheduler.settings }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
