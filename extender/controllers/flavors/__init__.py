"""Releases gated pods."""
