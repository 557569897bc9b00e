"""Play a run in its folder, or beside the run that it is to replace."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dmfp_agents.registry import SB3, agent_name
from dmfp_agents.saving import describe
from dmfp_core.acting import TabularAgent
from dmfp_core.acting.reporting import schedule_in_words
from dmfp_core.agent import Agent, is_built_in
from dmfp_core.errors import InputError, require
from dmfp_core.run.evaluation import Evaluation
from dmfp_core.run.loop import Loop
from dmfp_core.storage.agents import lost_attributes
from dmfp_core.storage.checkpoints import read_checkpoint
from dmfp_core.storage.configs import read_config
from dmfp_core.storage.folder import CHECKPOINT, CONFIG, DRAFT
from dmfp_core.storage.recorder import OPENING_STEPS, Opening, Progress, Recorder, has_episodes
from dmfp_core.storage.records import METRICS, has_metrics

from ..report.run_maps import RunMaps
from .fingerprint import Fingerprint, listed
from .interface import interface_of
from .settings import Settings


class Decision(NamedTuple):
    """What has been found out about a folder, and decided."""

    replaces: bool = False
    """Its run stays as it is until a new one has finished."""
    changes: tuple[str, ...] = ()
    """Those after which the user wants it to go on."""
    resumes: bool = True
    """As in the `Verdict` of a replay."""
    batch: int = 0
    """Within a setting, runs share this number if one's replay speaks for all."""


def why_not_resumed(folder: Path, agent: Agent, decision: Decision) -> str | None:
    """Why the run would not equal an unbroken one, if starting it again would mend that.

    A long run of one of our agents goes on in any case, since only its environment can be at fault.
    """
    if not ((folder / CHECKPOINT).exists() and has_episodes(folder)):
        return None
    saved, name = read_checkpoint(folder / CHECKPOINT, arrays=False), type(agent).__name__
    if saved["state"] is None:
        return f"{name} defines no state_dict()"
    if agent_name(type(agent)) == SB3:
        return "the checkpoint of an agent from from_sb3 holds only its policy"
    is_replayable = saved["opening"]["episodes"]
    if decision.changes or not (is_replayable or saved["attributes"]):
        return None
    if lost := lost_attributes(folder / CHECKPOINT, agent):
        reason = f"its checkpoint lacks {name}'s attributes {', '.join(lost)}"
        require(is_replayable, f"{folder} cannot resume: {reason}; save those in a state_dict()")
        return reason
    is_short = saved["progress"]["steps"] < OPENING_STEPS
    if not decision.resumes and (is_short or not is_built_in(type(agent))):
        return "it may rest on state that no checkpoint holds"
    return None


def _has_room(folder: Path) -> bool:
    """A run of an earlier release may have no `METRICS`, and its user a file of that name."""
    home = folder.parent if folder.name == DRAFT else folder
    if is_taken := (home / METRICS).exists() and not has_metrics(home):
        warnings.warn(f"{home / METRICS} is not ours, so exploration goes unrecorded", stacklevel=1)
    return not is_taken


class Recording:
    """A run about to start or go on in its folder. Making this refuses it, or writes nothing."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        loop: Loop,
        fingerprint: Callable[[], Fingerprint],
        decision: Decision,
        evaluation: Evaluation | None,
    ) -> None:
        self.folder, self._fingerprint, agent = folder, fingerprint, loop.agent
        try:
            header = describe(agent) | {"interface": interface_of(loop.env)}
            self.recorder = Recorder(folder, loop, header, not decision.changes, RunMaps.of(loop))
        except KeyError as error:
            raise InputError(
                f"the checkpoint in {folder} is not of this run: it lacks {error}"
            ) from None
        self.recorder.before_saving, self.recorder.evaluation = self.write_config, evaluation
        self.recorder.explores = isinstance(agent, TabularAgent) and _has_room(folder)
        saved = read_config(folder / CONFIG) if has_episodes(folder) else {}
        noted, done = saved.get("changes", []), self.recorder.progress.episodes
        if decision.changes and done:
            warnings.warn(f"going on after a change to {listed(decision.changes)}", stacklevel=1)
            noted.append({"after_episode": done, "what": decision.changes})
        if (decision.changes and done) or isinstance(settings.objects.get("agent"), Agent):
            self.recorder.opening = Opening(is_open=False)  # the settings do not give it again
        if method := saved.get("newer_method"):
            begun = f"this run was begun by dmfp {saved['begun_by']}"
            warnings.warn(f"{begun} and goes on under a newer method: {method}", stacklevel=1)
            noted.append({"after_episode": done, "what": []})
        self._records = {
            "changes": noted,
            "batch": decision.batch,
            "begun_by": saved.get("begun_by"),
            "schedule": schedule_in_words(agent) if isinstance(agent, TabularAgent) else "",
        }
        kind: Any = loop.meter and ("mixed" if settings.regret == "mixed" else loop.meter.kind)
        self._settings, self._written = replace(settings, regret=kind), None

    def run(
        self,
        checkpoint_seconds: float,
        report: Callable[[Progress, float | None], None] = lambda *_: None,
    ) -> None:
        """The caller has locked the folder."""
        self.write_config()
        budget = self._settings.episodes, self._settings.steps, self._settings.regret_every
        self.recorder.run(*budget, checkpoint_seconds, report)

    def write_config(self) -> None:
        fingerprint: Any = self._fingerprint()
        if fingerprint != self._written:
            self._settings.write(self.folder, fingerprint=fingerprint, **self._records)
            self._written = fingerprint
