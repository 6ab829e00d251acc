"""What a batch decides: which queued pods it may place, and where. `controllers.batches` acts on it."""
