"""An agent's state is flat, so its parts keep theirs under prefixes."""

from dmfp_core.agent import State


def prefixed(prefix: str, state: State) -> State:
    return {prefix + key: value for key, value in state.items()}


def section(state: State, prefix: str) -> State:
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
