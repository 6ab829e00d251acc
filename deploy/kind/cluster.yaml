# `make kind` creates a cluster from this, runs the stories and tests/kubelet on it, and deletes it.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
# For routing, before Kubernetes 1.36.
featureGates: {MutatingAdmissionPolicy: true}
runtimeConfig: {admissionregistration.k8s.io/v1beta1: "true"}
nodes:
  - role: control-plane
  # The stories need two pools of two nodes.
  - role: worker
  - role: worker
  - role: worker
  - role: worker
