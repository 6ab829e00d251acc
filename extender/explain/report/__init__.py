"""`report`: every drain, outage and next rollout, with what is broken or pending now."""
