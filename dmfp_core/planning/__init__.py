"""Compiled backward induction on sparse-plus-rank-one transition rows."""
