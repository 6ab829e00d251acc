"""Manifests that make pods. Each custom kind has a module that turns it into `Workload`s."""
