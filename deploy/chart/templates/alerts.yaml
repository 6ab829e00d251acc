{{- if .Values.monitoring.alerts -}}
{{- if not .Values.monitoring.serviceMonitor -}}
{{- fail "monitoring.alerts needs monitoring.serviceMonitor: the rules select the job that it creates" -}}
{{- end -}}
{{- $ours := printf "job=%q,namespace=%q" (include "kube-extender.name" .) .Release.Namespace -}}
{{- $scheduler := printf "job=\"%s-scheduler\",namespace=%q" (include "kube-extender.name" .) .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
  {{- include "kube-extender.monitoringLabels" . }}
spec:
  groups:
    {{- if include "kube-extender.schedules" . }}
    - name: kube-extender
      rules:
        - alert: KubeExtenderNotScheduling
          expr: absent(kube_extender_leader{ {{- $ours -}} } * kube_extender_cache_ready{ {{- $ours -}} } == 1)
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: No replica both leads and has a fresh cache, so this scheduler's pods stay pending.
        - alert: KubeExtenderCacheStale
          expr: kube_extender_cache_ready{ {{- $ours -}} } == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A replica cannot watch the API server. Its log names the cause.
        - alert: KubeExtenderRequestsFailing
          expr: sum by (verb) (rate(kube_extender_requests_total{ {{- $ours -}} ,outcome=~"error|bad_request"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The scheduler keeps getting errors from a verb.
        # The scheduler's own count, which also has the calls that never reach the extender.
        # It lacks the pods that batches place, so those are added.
        - alert: KubeExtenderSchedulerErrors
          expr: |
            sum(rate(scheduler_schedule_attempts_total{ {{- $scheduler -}} ,result="error"}[5m]))
              / (
                sum(rate(scheduler_schedule_attempts_total{ {{- $scheduler -}} ,result=~"error|scheduled"}[5m]))
                + (sum(rate(kube_extender_placed_pods_total{ {{- $ours -}} ,by="batch"}[5m])) or vector(0))
              ) > 0.1
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The scheduler's attempts keep ending in errors, so pods stay pending. Run kube-extender doctor.
        - alert: KubeExtenderBindsFailing
          expr: |
            sum(rate(kube_extender_binds_total{ {{- $ours -}} ,outcome=~"failed|unknown"}[5m]))
              / sum(rate(kube_extender_binds_total{ {{- $ours -}} }[5m])) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The API server refuses or does not answer more than 5% of binds.
        - alert: KubeExtenderSlow
          expr: |
            histogram_quantile(0.99, sum by (le, verb) (
              rate(kube_extender_request_duration_seconds_bucket{ {{- $ours -}} ,verb=~"filter|prioritize"}[5m])
            )) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A verb that every scheduling cycle waits for takes over 100 ms. Look for CPU starvation.
        - alert: KubeExtenderWritesFailing
          expr: sum by (controller) (rate(kube_extender_controller_writes_total{ {{- $ours -}} ,outcome="error"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A controller's writes keep failing. Look in the log for a missing permission.
        - alert: KubeExtenderBatchesStopped
          expr: kube_extender_batches_stopped{ {{- $ours -}} } > 0 and kube_extender_leader{ {{- $ours -}} } == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The scheduler chooses other nodes than a batch would, so pods are placed one at a time. Run kube-extender doctor.
        - alert: KubeExtenderUnreadableObjects
          expr: sum by (kind) (increase(kube_extender_unreadable_objects_total{ {{- $ours -}} }[30m])) > 0
          labels: {severity: warning}
          annotations:
            summary: An object could not be read, so rules that involve it may not be enforced.
        {{- if eq .Values.mode "alongside" }}
        - alert: KubeExtenderDisagreesWithStock
          expr: sum by (rule) (increase(kube_extender_refusals_total{ {{- $ours -}} ,rule=~"podAffinity|podAntiAffinity"}[1h])) > 0
          labels: {severity: info}
          annotations:
            summary: The extender refused a node that InterPodAffinity had passed. Find out why before offloading.
        {{- end }}
    {{- end }}
    {{- if (.Values.report).enabled }}
    {{- $report := printf "job=%q" (include "kube-extender.reportName" .) }}
    - name: kube-extender-report
      rules:
        - alert: KubeExtenderReportFindings
          expr: max by (check, namespace) (kube_extender_report_findings{ {{- $report -}} ,answer="no"}) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: A workload in this namespace fails this check. Run kube-extender report -n with the namespace.
        - alert: KubeExtenderReportStale
          expr: absent(kube_extender_report_age_seconds{ {{- $report -}} } < {{ .Values.report.intervalSeconds | default 300 | mul 2 | add 900 }})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No sweep has finished lately, so the report's findings are out of date. Its log names the cause.
    {{- end }}
{{- end }}
