"""The in-memory cluster: store, indexes and reservations."""
