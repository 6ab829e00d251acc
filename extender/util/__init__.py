"""Plumbing that knows nothing of Kubernetes."""
