# Adds the extender to the default scheduler's static pod. See docs/install.md.
spec:
  containers:
    - name: kube-scheduler
      # kubeadm puts its own flags in `command`, so these follow them.
      args: [--config=/etc/kube-extender/scheduler.yaml]
      # The extender's port. If it is dead or stale, the restart hands the Lease to another node.
      livenessProbe:
        $patch: replace
        httpGet: {host: 127.0.0.1, port: 8888, path: "/healthz?of=scheduler"}
        periodSeconds: 3
        timeoutSeconds: 3
        failureThreshold: 4
      volumeMounts:
        - {name: kube-extender, mountPath: /etc/kube-extender, readOnly: true}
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
      startupProbe:
        httpGet: {host: 127.0.0.1, port: 8888, path: /readyz}
        periodSeconds: 2
        timeoutSeconds: 3
        failureThreshold: 43200  # a day: a restart would only begin the list again
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 8888, path: /healthz}
        timeoutSeconds: 5
        failureThreshold: 6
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
        - {name: tmp, mountPath: /tmp}
  volumes:
    # The certificates embedded in scheduler.conf are loaded through temporary files.
    - name: tmp
      emptyDir: {medium: Memory, sizeLimit: 16Mi}
    - name: kube-extender
      hostPath: {path: /etc/kube-extender, type: Directory}
