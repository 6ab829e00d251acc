"""The indexes over nodes and pods."""
