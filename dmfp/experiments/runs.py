"""The wiring from a run's settings to its environment and its agent."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dmfp_agents import make_agent
from dmfp_agents.registry import SB3, options_class
from dmfp_agents.saving import load
from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require
from dmfp_core.run.cutting import bounded
from dmfp_core.run.env_table import known_rewards
from dmfp_core.run.evaluation import Evaluation
from dmfp_core.run.loop import Loop
from dmfp_core.run.luck import luck_kept
from dmfp_core.run.members import Copies, Members, OneOfVector, Options, Vectorised, require_streams
from dmfp_core.run.vector import VectorLoop
from dmfp_core.run.videos import stop_videos
from dmfp_core.storage.configs import read_config
from dmfp_core.storage.folder import CONFIG
from dmfp_core.task import Task
from dmfp_core.wrapping.chain import trusting
from dmfp_core.wrapping.view import frozen, share_normalisers
from dmfp_envs.arcade import AtariGames
from dmfp_envs.arguments import as_meant

from .environments import Env, build_env, copy_of, state_digest
from .fingerprint import Code, changes, listed
from .settings import Settings
from .sources import is_users


@contextmanager
def new_loop(settings: Settings, env: Env | None = None, videos: bool = True) -> Iterator[Loop]:
    """The agent on its environment. Any setting that cannot work is refused here.

    An `env` that is handed in is used as it is, and left open.
    """
    with ExitStack() as stack:
        require(
            env is None or settings.num_envs == 1,
            "`num_envs` needs the environment's name or factory, not an instance",
        )
        env = _built(settings, stack, videos) if env is None else env
        stack.enter_context(trusting(env, settings.trust_wrappers))
        agent = settings.given("agent")
        if isinstance(agent, Agent):
            require(not settings.known_rewards, "give known rewards to make_agent")
            agent.abandon_episode()  # a new one is at a start, and this may cost it a draw
        else:
            agent = _new_agent(settings, env)
        if settings.agent == SB3:
            agent.expect_budget(settings.episodes, settings.steps)
        regret = settings.regret and ("gaps" if settings.regret in ("gaps", "mixed") else "auto")
        masks, options = settings.action_masks, settings.given("reset_options")
        options = options and as_meant(None, options)
        if settings.num_envs == 1 and not isinstance(env, OneOfVector):
            yield Loop(agent, env, settings.seed, masks, True, options, regret)
            return
        require_streams(agent, settings.agent)
        yield VectorLoop(agent, env, _members(settings, env, options, stack), settings.seed, masks)


def _members(settings: Settings, env: Env, options: Options, stack: ExitStack) -> Members:
    if isinstance(env, OneOfVector):
        return Vectorised(env, options)
    is_bare = not (settings.wrapper or settings.action_bins or options)
    if settings.preset == "atari" and is_bare and AtariGames.can_copy(env):
        return AtariGames(env, settings.num_envs)
    envs = [env, *(_built(settings, stack, False) for _ in range(settings.num_envs - 1))]
    copies = Copies(envs, options)
    share_normalisers(envs)
    return copies


@contextmanager
def evaluating(settings: Settings, loop: Loop) -> Iterator[Evaluation | None]:
    """That of the run in `loop`, if its settings ask for one."""
    if not settings.eval_every:
        yield None
        return
    agent, options = loop.agent, settings.given("reset_options")
    can_play = type(agent).exploit is not Agent.exploit
    require(can_play, f"`eval_every` needs a method exploit(), which {type(agent).__name__} lacks")
    is_vector = isinstance(loop.env, OneOfVector)
    require(not is_vector, "`eval_every` cannot copy a vector environment; use `num_envs`")
    with ExitStack() as stack:
        with luck_kept():
            env = _built(settings, stack, videos=False)
        is_apart = env.unwrapped is not loop.env.unwrapped
        require(is_apart, "`eval_every` needs a new environment from each call")
        with luck_kept(), suppress(InputError):  # a task may be drawn anew each time it is made
            if state_digest(env, options) != state_digest(loop.env, options):
                stop_videos(env := stack.enter_context(closing(copy_of(loop.env))))
        options = options and as_meant(None, options)
        with trusting(env, settings.trust_wrappers):
            greedy = Loop(agent, env, settings.seed, settings.action_masks, False, options, None)
        yield Evaluation(greedy, settings.eval_every, settings.eval_episodes)


def _built(settings: Settings, stack: ExitStack, videos: bool) -> Env:
    env = stack.enter_context(closing(build_env(settings)))
    if not videos:
        stop_videos(env)
    return env


def _new_agent(settings: Settings, env: Env) -> Any:
    task = Task.of(env)
    task = bounded(replace(task, time_limit=task.time_limit or settings.assumed_limit), env)
    rewards = known_rewards(env) if settings.known_rewards else None
    options = settings.options | settings.objects.get("options", {})
    return make_agent(settings.agent_source, task, settings.seed, rewards, **options)


@contextmanager
def open_run(
    folder: Path, env: Env | None = None, **options: Any
) -> Iterator[tuple[Settings, Env, Agent]]:
    """A run's settings, its environment, and its agent as last saved. Nothing is written."""
    settings = Settings.read(folder)
    options_class(settings.agent_source)  # imports a user's agent from the path it was given by
    with ExitStack() as stack:
        is_own = env is None
        env = _built(settings, stack, videos=False) if env is None else env
        stack.enter_context(frozen(env))
        agent = load(folder, env, options, to_learn=False)
        if is_own:
            _warn_of_changes(folder, settings)
        yield settings, env, agent


def _warn_of_changes(folder: Path, settings: Settings) -> None:
    """For those who look at a saved agent with today's code and files of the user's."""
    now = Code(settings).fingerprint
    now |= {"dmfp": {}, "source": {k: x for k, x in now["source"].items() if is_users(k)}}
    if changed := listed(changes(read_config(folder / CONFIG)["fingerprint"], now)):
        warnings.warn(f"{folder} was trained before a change to {changed}", stacklevel=1)
