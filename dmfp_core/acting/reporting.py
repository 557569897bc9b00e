"""What reports read of a planning agent. These take no names from a user's subclass."""

import numpy as np

from ..belief.model import Model
from ..numerics.arrays import Floats
from ..planning.objective import Objective
from .model_based import TabularAgent


def plans_made(agent: TabularAgent) -> int:
    """Over all states, so that local updates do not count."""
    return agent._outlook.plans


def exploration(agent: TabularAgent) -> dict[str, float]:
    """The states found, the pairs tried, the plans made and their optimism, by tag."""
    if (nearby := agent._nearby) and nearby.leads:
        states, tried = nearby.plans.visits.shape[-1], np.count_nonzero(nearby.plans.visits >= 0.5)
    else:
        states = len(agent.belief.codes)
        tried = np.count_nonzero(agent.belief.experience.evidence().visits)
    found = {"states": states, "pairs_tried": tried, "plans": plans_made(agent)}
    known = found | {"optimism": agent._outlook.optimism}
    return {f"explore/{name}": float(x) for name, x in known.items() if x is not None}


def schedule_in_words(agent: TabularAgent) -> str:
    every = agent.options.replan_every
    return agent._plan_schedule.in_words + f", within {every} steps" * bool(every)


def hope_of(agent: TabularAgent, model: Model) -> Floats | float:
    return agent._hopeful(model).hope


def table_objective(agent: TabularAgent) -> Objective:
    """That of its table, also while it acts by neighbours."""
    return agent._plan_schedule.objective
