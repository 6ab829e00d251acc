{{- if include "kube-extender.schedules" . -}}
{{- /* Neither a managed cluster's v1.34.1-eks-4f2a nor `--kube-version 1.34` names an image. */ -}}
{{- $cluster := semver .Capabilities.KubeVersion.Version -}}
{{- $tag := .Values.scheduler.image.tag | default (printf "v%d.%d.%d" $cluster.Major $cluster.Minor $cluster.Patch) -}}
{{- /* /readyz also waits for the scheduler's cache, but came only with 1.31. */ -}}
{{- $release := regexFind "^v?1\\.[0-9]+" $tag | default (printf "%d.%d" $cluster.Major $cluster.Minor) -}}
{{- $readyPath := semverCompare ">=1.31" $release | ternary "/readyz" "/healthz" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "kube-extender.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kube-extender.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # Neither process rereads its configuration, so a change must replace the pods.
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "kube-extender.name" . }}
      {{- include "kube-extender.podSettings" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "kube-extender.selector" . | nindent 14 }}
      # A sidecar: it is ready before the scheduler starts, and stops after the scheduler has.
      initContainers:
        {{- with .Values.extender }}
        - name: extender
          restartPolicy: Always
          image: {{ .image.repository }}:{{ .image.tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ .image.pullPolicy }}
          args:
            - serve
            - --config=/etc/kube-extender/extender.yaml
            - --listen={{ include "kube-extender.listen" $ }}
            - --probe-listen={{ .probeHost }}:8889
            - --leader-lease={{ $.Release.Namespace }}/{{ $.Values.schedulerName }}
            - --config-pipe
            - /etc/kube-extender/scheduler.yaml
            - /run/kube-extender/scheduler.yaml
            - --log-format={{ .logFormat }}
            - --log-level={{ .logLevel }}
          ports:
            - {name: metrics, containerPort: 8889}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 43200  # a day: a restart would only begin the list again
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
            terminationGracePeriodSeconds: 2  # a hung process does not act on SIGTERM
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml .resources | nindent 12 }}
          securityContext:
            {{- include "kube-extender.containerSecurity" $ | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-extender, readOnly: true}
            - {name: pipe, mountPath: /run/kube-extender}
        {{- end }}
      containers:
        {{- with .Values.scheduler }}
        - name: scheduler
          image: {{ .image.repository }}:{{ $tag }}
          imagePullPolicy: {{ .image.pullPolicy }}
          command: [kube-scheduler]
          args:
            # A pipe. The scheduler waits here, away from the Lease, until its extender can work.
            - --config=/run/kube-extender/scheduler.yaml
            # Saves a role in kube-system. Tokens still open the scheduler's own /metrics.
            - --authentication-skip-lookup=true
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: scheduler, containerPort: 10259}
          startupProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 86400  # a day of waiting at the pipe
          # The extender's port. If it is dead or stale, the restart hands the Lease to another replica.
          livenessProbe:
            httpGet: {path: "/healthz?of=scheduler", port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          readinessProbe:
            httpGet: {path: {{ $readyPath }}, port: scheduler, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml .resources | nindent 12 }}
          securityContext:
            {{- include "kube-extender.containerSecurity" $ | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-extender, readOnly: true}
            - {name: pipe, mountPath: /run/kube-extender, readOnly: true}
        {{- end }}
      volumes:
        - name: pipe
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: config
          configMap:
            name: {{ include "kube-extender.name" . }}
{{- end }}
