apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - kube-extender.yaml
images:
  # No image is published: set newName to where you pushed yours.
  - name: kube-extender
    newName: kube-extender
  # Keep this at your cluster's minor version.
  - name: registry.k8s.io/kube-scheduler
    newTag: v1.34.3
