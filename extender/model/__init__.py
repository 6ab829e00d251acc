"""Slim immutable records, parsed from API JSON."""
