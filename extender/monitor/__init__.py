"""`report --metrics-listen`: keeps the cache, and repeats the sweep."""
