"""The base classes of the agents that keep a table."""

from .model_based import BonusAgent, TabularAgent

__all__ = ["BonusAgent", "TabularAgent"]
