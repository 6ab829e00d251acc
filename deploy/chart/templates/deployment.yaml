{{- /* Managed clusters report versions like v1.34.1-eks-4f2a, which name no image. */ -}}
{{- $clusterVersion := regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version -}}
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
      {{- range $key := list "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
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
            timeoutSeconds: 5
            failureThreshold: 6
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
        {{- end }}
      containers:
        {{- with .Values.scheduler }}
        - name: scheduler
          image: {{ .image.repository }}:{{ .image.tag | default $clusterVersion }}
          imagePullPolicy: {{ .image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/etc/kube-extender/scheduler.yaml
            # Saves a role in kube-system. Tokens still open the scheduler's own /metrics.
            - --authentication-skip-lookup=true
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: scheduler, containerPort: 10259}
          # The extender's port. If it is dead or stale, the restart hands the Lease to another replica.
          livenessProbe:
            httpGet: {path: "/healthz?of=scheduler", port: 8889}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: scheduler, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml .resources | nindent 12 }}
          securityContext:
            {{- include "kube-extender.containerSecurity" $ | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-extender, readOnly: true}
        {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "kube-extender.name" . }}
