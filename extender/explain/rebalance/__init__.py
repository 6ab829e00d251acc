"""The plan of `rebalance`: evictions that are each shown to help."""
