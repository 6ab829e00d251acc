"""Turns the result of a command into text or JSON. It prints nothing."""
