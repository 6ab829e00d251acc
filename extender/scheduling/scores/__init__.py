"""One module for each of the scheduler's default scores."""
