# Adds the extender to the default scheduler's static pod. See docs/install.md.
spec:
  containers:
    - name: kube-scheduler
      # kubeadm puts its own flags in `command`, so these follow them.
      # The file is a pipe. The scheduler waits there, away from the Lease, until its extender can work.
      args: [--config=/run/kube-extender/scheduler.yaml]
      startupProbe:
        initialDelaySeconds: 0
        periodSeconds: 1
        failureThreshold: 86400  # a day of waiting at the pipe
      # The extender's port. If it is dead or stale, the restart hands the Lease to another node.
      livenessProbe:
        $patch: replace
        httpGet: {host: 127.0.0.1, port: 8888, path: "/healthz?of=scheduler"}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 5
      volumeMounts:
        - {name: kube-extender, mountPath: /etc/kube-extender, readOnly: true}
        - {name: pipe, mountPath: /run/kube-extender, readOnly: true}
  # A sidecar: it is ready before the scheduler starts, and stops after the scheduler has.
  initContainers:
    - name: extender
      restartPolicy: Always
      image: kube-extender:0.2.0  # no image is published: name yours here
      args:
        - serve
        - --config=/etc/kube-extender/extender.yaml
        - --kubeconfig=/etc/kubernetes/scheduler.conf
        - --listen=127.0.0.1:8888
        - --leader-lease=kube-system/kube-scheduler
        - --config-pipe
        - /etc/kube-extender/scheduler.yaml
        - /run/kube-extender/scheduler.yaml
      startupProbe:
        httpGet: {host: 127.0.0.1, port: 8888, path: /readyz}
        periodSeconds: 2
        timeoutSeconds: 3
        failureThreshold: 43200  # a day: a restart would only begin the list again
      # Just after the scheduler's: with one control-plane node, nothing is scheduled until this restart.
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 8888, path: /healthz}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 6
        terminationGracePeriodSeconds: 2  # a hung process does not act on SIGTERM
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 8888, path: /readyz}
        timeoutSeconds: 3
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      securityContext:
        runAsUser: 0  # only root may read scheduler.conf
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: kube-extender, mountPath: /etc/kube-extender, readOnly: true}
        - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
        - {name: pipe, mountPath: /run/kube-extender}
  volumes:
    - name: pipe
      emptyDir: {medium: Memory, sizeLimit: 1Mi}
    - name: kube-extender
      hostPath: {path: /etc/kube-extender, type: Directory}
