"""Snapshots, manifests and the configuration file."""
