"""What the API server, the controllers and the scheduler would do with manifests."""
