"""Where a pod may go, where it should go, and whom it may evict."""
