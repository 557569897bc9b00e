"""Running an agent on an environment, and recording the run."""
