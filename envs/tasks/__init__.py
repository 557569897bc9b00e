"""The tasks, each a function that builds a table."""
