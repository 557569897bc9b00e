"""Decisions from logged data: read a log, fit the belief, value policies and recommend one."""
