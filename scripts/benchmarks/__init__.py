"""The `dmfp benchmark` commands."""
