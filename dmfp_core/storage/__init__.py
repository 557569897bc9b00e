"""Run folders: their settings, checkpoints, records and events."""
