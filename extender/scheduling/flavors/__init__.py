"""The choice of a flavor for each gated pod."""
