"""One module for each verb of the extender protocol."""
