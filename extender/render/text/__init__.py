"""Results as lines for people to read. There is a module for each command."""
