"""The loop between an agent and an environment, and its regret."""
