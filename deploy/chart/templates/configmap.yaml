{{- if include "kube-extender.schedules" . -}}
{{- $alongside := eq .Values.mode "alongside" -}}
{{- $full := eq .Values.mode "full" -}}
{{- $prefix := $full | ternary "full/" "" -}}
{{- /* Values saved with an earlier chart have no topologySpread. */ -}}
{{- $usual := dict "defaultingType" "System" "defaultConstraints" list -}}
{{- $spread := merge (deepCopy (.Values.config.topologySpread | default dict)) $usual -}}
{{- $plugins := .Values.scheduler.pluginConfig | default list -}}
{{- $sections := dict "InterPodAffinity" "affinity" "PodTopologySpread" "topologySpread" -}}
{{- $followed := list -}}
{{- range $plugins -}}
{{- if hasKey $sections .name -}}
{{- fail (printf "scheduler.pluginConfig: the arguments of %s go under config.%s" .name (get $sections .name)) -}}
{{- else if has .name (list "NodeAffinity" "NodeResourcesFit" "NodeResourcesBalancedAllocation") -}}
{{- $args := pick .args "addedAffinity" "scoringStrategy" "ignoredResources" "ignoredResourceGroups" "resources" -}}
{{- $followed = append $followed (dict "name" .name "args" $args) -}}
{{- end -}}
{{- end -}}
{{- /* The scheduler's own default of 50 requests a second would hold up a large cluster. */ -}}
{{- $rate := dict "clientConnection" (dict "qps" 500 "burst" 1000) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
data:
  extender.yaml: |
    schedulerNames: [{{ .Values.schedulerName | quote }}]
    {{- toYaml .Values.config | nindent 4 }}
    {{- with $followed }}
    profiles:
      - schedulerName: {{ $.Values.schedulerName | quote }}
        pluginConfig:
          {{- toYaml . | nindent 10 }}
    {{- end }}
  {{- /* A test keeps this equal to what `kube-extender scheduler-config` prints, but for the rate. */}}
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
        {{- if or $alongside $ownDefaults $plugins }}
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
          {{- with $plugins }}
          {{- toYaml . | nindent 10 }}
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
        httpTimeout: 40s
    {{- mergeOverwrite $rate (deepCopy .Values.scheduler.settings) | toYaml | nindent 4 }}
{{- end }}
