"""The reasons of Events that the server writes and `doctor` reads. Their messages begin `Profile NAME: `."""

BATCHES_STOPPED = "BatchesStopped"
BATCHES_RESUMED = "BatchesResumed"
