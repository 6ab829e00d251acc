"""Gets the pods that we refused onto nodes."""
