"""The tabular agents, one equation a file."""
