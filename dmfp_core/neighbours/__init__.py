"""The belief for observations that are quantities. docs/quantities.md gives the reasons."""
