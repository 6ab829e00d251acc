"""What the API server does with a new object: a module for each step."""
