"""Agents for any Gymnasium environment. `make_agent` builds one by name."""

from .registry import make_agent
from .saving import load_agent, save_agent

__all__ = ["load_agent", "make_agent", "save_agent"]
