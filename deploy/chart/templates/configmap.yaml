{{- $alongside := eq .Values.mode "alongside" -}}
{{- $full := eq .Values.mode "full" -}}
{{- $prefix := $full | ternary "full/" "" -}}
{{- /* Values saved with an earlier chart have no topologySpread, and an earlier image does not know it. */ -}}
{{- $usual := dict "defaultingType" "System" "defaultConstraints" list -}}
{{- $spread := merge (deepCopy (.Values.config.topologySpread | default dict)) $usual -}}
{{- $config := deepEqual $spread $usual | ternary (omit .Values.config "topologySpread") .Values.config -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
data:
  extender.yaml: |
    schedulerNames: [{{ .Values.schedulerName | quote }}]
    {{- toYaml $config | nindent 4 }}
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
        {{- if not $alongside }}
        plugins:
          multiPoint:
            disabled:
              - name: InterPodAffinity
              {{- if $full }}
              - name: PodTopologySpread
              {{- end }}
        {{- end }}
        {{- $ownDefaults := and (not $full) (eq $spread.defaultingType "List") }}
        {{- if or $alongside $ownDefaults }}
        pluginConfig:
          {{- if $alongside }}
          - name: InterPodAffinity
            args:
              {{- toYaml .Values.config.affinity | nindent 14 }}
          {{- end }}
          {{- if $ownDefaults }}
          - name: PodTopologySpread
            args:
              {{- toYaml $spread | nindent 14 }}
          {{- end }}
        {{- end }}
    extenders:
      - urlPrefix: http://{{ include "kube-extender.listen" . }}
        filterVerb: {{ $prefix }}filter
        preemptVerb: {{ $prefix }}preempt
        bindVerb: {{ $prefix }}bind
        {{- if not $alongside }}
        prioritizeVerb: {{ $prefix }}prioritize
        weight: {{ $full | ternary 1 2 }}
        {{- end }}
        nodeCacheCapable: true
        ignorable: false
        httpTimeout: 10s
    {{- with .Values.scheduler.settings }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
