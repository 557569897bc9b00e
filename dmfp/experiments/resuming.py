"""Join the arguments of a call with the settings of the run that it resumes."""

from dataclasses import replace
from typing import Any

from dmfp_core.errors import require

from .arguments import settings_from
from .settings import BUDGET, ENV_SETTINGS, Settings


def resumed(saved: Settings, given: dict[str, Any], whole_env: bool) -> Settings:
    """Arguments may repeat the saved settings, but only the budget and the device may change.

    With `whole_env`, the arguments describe all of the environment, as for an instance.
    """
    asked = settings_from(**{"agent": saved.agent, "env": saved.env} | _not_none(given))
    names = [*_not_none(given), *(ENV_SETTINGS if whole_env else ())]
    typed = {name: getattr(asked, name) for name in names if name != "options"}
    if typed.keys() & BUDGET:
        typed = dict.fromkeys(BUDGET) | typed
    if typed.pop("regret", None) == "gaps":
        require(saved.regret != "policy", "a resumed run keeps its settings; leave out `regret`")
    unnamed = (*(name for name in saved.unnamed if name not in typed), *asked.unnamed)
    wanted = replace(saved, **typed, unnamed=unnamed, objects=asked.objects)
    if wanted.agent == saved.agent:
        wanted = wanted.with_options(saved.options | asked.options)
    changed = [f"`{name}`" for name in wanted.differences(saved) if name != "device"]
    require(not changed, f"a resumed run keeps its settings; leave out {', '.join(changed)}")
    return wanted


def _not_none(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}
