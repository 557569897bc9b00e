"""The `dmfp` command: flags and wiring."""
