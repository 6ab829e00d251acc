"""The process: wiring, memory, metrics and logs."""
