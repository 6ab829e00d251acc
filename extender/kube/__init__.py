"""The outside: the API server and files."""
