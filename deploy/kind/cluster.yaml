# `make kind` creates a cluster from this, runs the end-to-end stories on it and deletes it.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
  # The stories need two pools of two nodes.
  - role: worker
  - role: worker
  - role: worker
  - role: worker
