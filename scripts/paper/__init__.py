"""The tables and figures of the DMFP paper, computed afresh."""
