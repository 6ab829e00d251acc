"""The results of `explain`, `simulate` and `audit`: verdicts, causes, fixes and warnings."""
