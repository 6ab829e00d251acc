"""What writes to the API server unasked."""
