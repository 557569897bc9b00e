"""`act` and `observe` of a planning agent, for steps that compiled code takes by its plan.

These are no methods, so that they take no names from a user's subclass.
"""

from ..numerics.arrays import Floats
from .model_based import TabularAgent
from .schedule import Course, EachEpisode


def can_follow(agent: TabularAgent) -> bool:
    """Whether the functions here do all that our `act` and `observe` would."""
    is_plain = agent._finite_spaces.plain and not agent._nearby
    return is_plain and type(agent._plan_schedule).note is EachEpisode.note


def course_of(agent: TabularAgent) -> Course | None:
    if not agent._plan_schedule.is_open:
        agent._open_round()
    return agent._plan_schedule.course()


def observe_stretch(
    agent: TabularAgent, evidence: Floats, arrived: int, terminated: bool, truncated: bool
) -> None:
    """Steps of the course, as `Experience.pending` lists them, and how the last ended."""
    seen, schedule, steps = agent.belief.experience, agent._plan_schedule, len(evidence) // 3
    seen.pending.frombytes(evidence.tobytes())
    if schedule.clock.step == 0:
        seen.starts[int(evidence.item(0)) // seen.width] += 1
    if terminated:
        seen.ended_in(arrived)
    if news := schedule.news:
        news.counted(steps)
        if schedule.patches:
            news.recent.extend((evidence[::3].astype(int) // seen.width).tolist())
    schedule.advance(steps, terminated, truncated)
    if terminated or truncated:
        agent._close_episode()
