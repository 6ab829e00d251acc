"""Kubernetes' controllers, as they act in a what-if: a module for each."""
