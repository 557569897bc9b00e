"""Fixed priors over where a pair leads: its outcomes have the law Dirichlet(counts + c * base)."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from .evidence import Census


class Base(NamedTuple):
    """The law of an outcome that nothing is known about."""

    mass: float
    """c."""
    state: float
    """The probability of each stored state."""
    unseen: float
    """Of all other states together."""
    end: float
    """Of termination."""


class TransitionPrior(ABC):
    @abstractmethod
    def base(self, census: Census) -> Base: ...


class EvenPrior(TransitionPrior):
    """Even over the declared states and termination."""

    def __init__(self, mass: float) -> None:
        self.mass = mass

    def base(self, census: Census) -> Base:
        outcomes = census.stored + census.waiting + census.endings + 1
        shares = 1 / outcomes, census.waiting / outcomes, (census.endings + 1) / outcomes
        return Base(float(self.mass), *shares)
