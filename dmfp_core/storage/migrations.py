"""Bring a config or a checkpoint's header from an earlier format to the present one.

"format" keeps the number that the file has, so that a resumed run can say that it is an old one.
"""

from typing import Any

from ..task import DEFAULT_HORIZON


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    return _from_1(content) if content["format"] == 1 else content


def _from_1(content: dict[str, Any]) -> dict[str, Any]:
    """Tabular agents kept one policy an episode, and an unknown limit was taken as 200 steps.

    Other agents' regret was that of the policy they reported, and is now by gaps.
    """
    options = content.get("options")
    planned = isinstance(options, dict) and "replan_every" in options
    if planned:
        content["options"] = {**content["options"], "fixed_policy": True}
    if "env" in content:
        content |= {"assumed_limit": DEFAULT_HORIZON, "regret": "policy" if planned else "mixed"}
    return content
