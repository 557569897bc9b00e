"""The log that a run starts from. A checkpoint holds what it taught, so it is learned only once."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require
from dmfp_core.storage.checkpoints import read_checkpoint
from dmfp_core.storage.configs import read_config
from dmfp_core.storage.digests import digest
from dmfp_core.storage.folder import CHECKPOINT, CONFIG

from .fingerprint import Fingerprint
from .settings import Settings

if TYPE_CHECKING:
    from ..logs.log import Log

_DIGESTED = (
    "episode state action reward next_state terminated states actions allowed state_columns "
    "action_columns"
)
_OTHER_COLUMNS = (
    "(A run takes only the default column names, with state_0, state_1 and so on for several "
    "numbers; such arguments are for dmfp.warm_start.)"
)


def is_at_hand(settings: Settings) -> bool:
    """Whether all is there to start the run again. Going on needs no log."""
    if settings.log is None or "log" in settings.objects:
        return True
    from ..logs.datasets import is_dataset

    return Path(settings.log).expanduser().exists() or is_dataset(settings.log)


class StartingLog:
    """Of a new run, or of the one in the folder `resumed`, which reads it only to `compare`."""

    def __init__(
        self, settings: Settings, resumed: Path | None = None, compare: bool = False
    ) -> None:
        self._settings = settings
        self._log: Log | None = None
        self._taught: Any = None
        """The state of the saved agent, if it has learned this log."""
        self.fingerprint: Fingerprint = {}
        """Of its rows, whatever file or frame they came in."""
        if settings.log is None:
            return
        saved = None
        if resumed and (resumed / CHECKPOINT).exists():
            config = read_config(resumed / CONFIG)
            saved = config["fingerprint"]["log"]
            compare = compare and (settings.log != config["log"] or is_at_hand(settings))
            self._taught = read_checkpoint(resumed / CHECKPOINT)["state"]
        self.fingerprint["log"] = saved if saved and not compare else self._digest()
        if self.fingerprint["log"] != saved:
            self._taught = None

    def teach(self, agent: Agent, episodes_done: int | None = None) -> None:
        """`episodes_done` is None unless the run goes on from its folder."""
        if self._settings.log is None or episodes_done:
            return
        if episodes_done == 0 and self._taught is not None:
            agent.load_state_dict(self._taught)  # the recorder loads it only after an episode
            return
        from ..logs.warm_start import warm_start

        warm_start(agent, self._read())

    def _digest(self) -> dict[str, str]:
        parts = (getattr(self._read(), name) for name in _DIGESTED.split())
        buffers = (np.ascontiguousarray(x).data if isinstance(x, np.ndarray) else x for x in parts)
        return {"content": digest(*buffers)}

    def _read(self) -> "Log":
        from ..logs.reading import read_log  # a run without a log does not need pandas

        if self._log is None:
            require(
                "log" in self._settings.objects or "log" not in self._settings.unnamed,
                "this run began from a log in memory; pass it again as `log`",
            )
            try:
                self._log = read_log(self._settings.given("log"))
            except InputError as error:
                if "`" in str(error):
                    error.add_note(_OTHER_COLUMNS)
                raise
        return self._log
