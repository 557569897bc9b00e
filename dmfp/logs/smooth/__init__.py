"""Values and advice from a log whose states have continuous columns."""
