"""Settings, runs, sweeps, workers, and their results as data frames."""
