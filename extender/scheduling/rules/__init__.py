"""One module for each rule that can refuse a node."""
