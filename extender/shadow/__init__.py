"""Judges the decisions of another scheduler as they appear on the watch."""
