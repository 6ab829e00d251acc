"""Node pools: which nodes an autoscaler would add, and which it would not remove."""
