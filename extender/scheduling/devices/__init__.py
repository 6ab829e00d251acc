"""Dynamic resource allocation: which devices the scheduler would give a pod. We never allocate any."""
