"""The in-memory cluster: the store, the views that rules read, and overlays for what-ifs."""
