"""Flags and printing. The work is done by `dmfp`."""
