"""Pure functions of a pod, the cluster and the time."""
