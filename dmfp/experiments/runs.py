"""The wiring from a run's settings to its environment, its agent and its folder."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from dmfp_agents import load_agent, make_agent
from dmfp_agents.registry import options_class, setting_of
from dmfp_agents.saving import describe
from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require
from dmfp_core.run.env_table import known_rewards
from dmfp_core.run.loop import Loop, bounded
from dmfp_core.run.vector import OneOfVector, VectorLoop, require_streams
from dmfp_core.run.wrappers import unreadable
from dmfp_core.storage.files import read_checkpoint, read_config
from dmfp_core.storage.folder import CHECKPOINT, CONFIG
from dmfp_core.storage.normalisers import restore_normalisers, share_normalisers
from dmfp_core.storage.recorder import Progress, Recorder
from dmfp_core.task import Task
from dmfp_envs.arguments import as_meant

from .environments import Env, build_env
from .fingerprint import Code, changes, listed
from .settings import Settings
from .sources import is_ours
from .witness import Witness


@contextmanager
def new_loop(settings: Settings, env: Env | None = None) -> Iterator[Loop]:
    """The agent on its environment. Any setting that cannot work is refused here.

    An `env` that is handed in is used as it is, and left open.
    """
    with ExitStack() as stack:
        require(
            env is None or settings.num_envs == 1,
            "`num_envs` needs the environment's name or factory, not an instance",
        )
        env = stack.enter_context(closing(build_env(settings))) if env is None else env
        agent = settings.given("agent")
        if isinstance(agent, Agent):
            require(not settings.known_rewards, "give known rewards to make_agent")
        else:
            agent = _new_agent(settings, env)
        regret = "gaps" if settings.regret in ("gaps", "mixed") else "auto"
        masks, options = settings.action_masks, settings.given("reset_options")
        options = options and as_meant(None, options)
        if settings.num_envs == 1 and not isinstance(env, OneOfVector):
            yield Loop(agent, env, settings.seed, masks, True, options, regret)
            return
        require_streams(agent, settings.agent)
        more = (closing(build_env(settings)) for _ in range(settings.num_envs - 1))
        envs = [env, *map(stack.enter_context, more)]
        distinct = {id(x.unwrapped) for x in envs}
        require(len(distinct) == len(envs), "`num_envs` needs a new environment from each call")
        share_normalisers(envs)
        yield VectorLoop(agent, envs, settings.seed, masks, options)


def _new_agent(settings: Settings, env: Env) -> Any:
    task = Task.of(env)
    task = bounded(replace(task, time_limit=task.time_limit or settings.assumed_limit), env)
    if settings.known_rewards and settings.wrapper and (hiding := unreadable(env)):
        raise InputError(f"`known_rewards` cannot tell what the wrapper {hiding[0]} changes")
    rewards = known_rewards(env) if settings.known_rewards else None
    options = settings.options | settings.objects.get("options", {})
    return make_agent(settings.agent_source, task, settings.seed, rewards, **options)


class Recording:
    """A run about to start or go on in its folder. Making this refuses it, or writes nothing."""

    def __init__(
        self, folder: Path, settings: Settings, loop: Loop, witness: Witness, keep: bool = False
    ) -> None:
        self._folder, self._witness = folder, witness
        config = read_config(folder / CONFIG) if (folder / CONFIG).exists() else {}
        saved = config.get("fingerprint") or {}
        changed = changes(saved, witness.fingerprint)
        if changed and not keep:
            of_task = changes({"task": saved["task"], "file": saved["file"]}, witness.fingerprint)
            of_log = saved.get("log") != witness.fingerprint.get("log")
            what = "log" if of_log else "environment" if of_task else "code"
            raise InputError(
                f"the {what} has changed since {folder} was saved: "
                f"{listed(changed)}. Nothing was written; start the run again with "
                "`on_change='redo'`, or go on knowingly with `on_change='keep'`"
            )
        try:
            self.recorder = Recorder(folder, loop, describe(loop.agent), same_task=not changed)
        except KeyError as error:
            raise InputError(
                f"the checkpoint in {folder} is not of this run: it lacks {error}"
            ) from None
        witness.inherit(saved)
        done = self.recorder.progress.episodes
        self._changes = config.get("changes", [])
        if changed and done:
            self._changes.append({"after_episode": done, "what": changed})
            warnings.warn(f"going on after a change to {listed(changed)}", stacklevel=1)
        if self.recorder.format == 1:
            self._changes.append({"after_episode": done, "what": [], "begun_by": "0.1.0"})
            is_deep = hasattr(loop.agent, "learner") and hasattr(
                loop.agent.options, "pseudo_weight"
            )
            change = _CHANGE[2 if is_deep else settings.regret == "mixed"]
            if setting_of(settings.agent, settings.options) not in ("", "tuned"):
                change = "the paper's constants now come without our learned priors"
            warnings.warn(f"{_NEWER_METHOD}: {change}", stacklevel=1)
        kind: Any = loop.meter and ("mixed" if settings.regret == "mixed" else loop.meter.kind)
        self._settings, self._written = replace(settings, regret=kind), None

    def run(
        self,
        checkpoint_seconds: float,
        report: Callable[[Progress, float | None], None] = lambda *_: None,
    ) -> None:
        """The caller has locked the folder."""

        def write_and_report(progress: Progress, regret: float | None) -> None:
            self._write_config()  # the environment may have read another file
            report(progress, regret)

        self._write_config()
        budget = self._settings.episodes, self._settings.steps, self._settings.regret_every
        self.recorder.run(*budget, checkpoint_seconds, write_and_report)

    def _write_config(self) -> None:
        fingerprint: Any = self._witness.fingerprint
        if fingerprint != self._written:
            self._settings.write(self._folder, fingerprint=fingerprint, changes=self._changes)
            self._written = fingerprint


_NEWER_METHOD = "this run was begun by dmfp 0.1 and goes on under a newer method"
_CHANGE = (
    "it keeps one policy an episode, but the learned priors and DMFP's backup have changed",
    "any regret now comes from the gaps of the actions taken",
    "its values are kept, but optimism now follows counts, and any regret the actions' gaps",
)


@contextmanager
def open_run(
    folder: Path, env: Env | None = None, **options: Any
) -> Iterator[tuple[Settings, Env, Agent]]:
    """A run's settings, its environment, and its agent as last saved. Nothing is written."""
    settings = Settings.read(folder)
    options_class(settings.agent_source)  # imports a user's agent from the path it was given by
    with closing(build_env(settings)) if env is None else nullcontext(env) as env:
        saved = read_checkpoint(folder / CHECKPOINT, arrays=False)
        restore_normalisers(env, saved.get("normalisers"))
        yield settings, env, load_agent(folder, env, **options)


def warn_of_changes(folder: Path, settings: Settings) -> None:
    """For those who look at a saved agent with today's code and files of the user's."""
    if saved := read_config(folder / CONFIG).get("fingerprint"):
        now = Code(settings).fingerprint
        del now["dmfp"]
        shared = now["source"].keys() & saved["source"].keys()
        now["source"] = saved["source"] | {
            name: now["source"][name] for name in shared if not is_ours(name)
        }
        if changed := listed(changes(saved, now)):
            warnings.warn(f"{folder} was trained before a change to {changed}", stacklevel=3)
