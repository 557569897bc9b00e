"""`dmfp.from_sb3`: an algorithm of Stable-Baselines3 as one of our agents."""

import copy
import inspect
import weakref
from dataclasses import dataclass, field, make_dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from dmfp_core.agent import Agent, State, Task
from dmfp_core.errors import InputError, require
from dmfp_core.masks import checked_mask
from dmfp_core.options import CODE
from dmfp_core.run.luck import luck_kept, shared_luck
from dmfp_core.spaces import ARRAYS, codec, keyed_leaves, one_line
from dmfp_core.storage.digests import value_digest
from dmfp_core.storage.literals import as_literal, from_literal
from dmfp_core.user_code import find_callable, import_name

from .relay import Relay

_USUAL_STEPS = 100_000
"""The length of the schedules, where nobody has told the agent a budget."""


def from_sb3(algorithm: type, policy: str | type | None = None, **arguments: Any) -> type[Agent]:
    """An agent for `train`, `compare` and `make_agent`, which learns by the algorithm's own code.

    Its schedules, such as DQN's exploration, span the run's budget. A run folder keeps its policy,
    which can be evaluated and loaded; a run that is extended or resumed starts again.

    Args:
        algorithm: a class of Stable-Baselines3 or sb3-contrib, such as `PPO`, or your subclass.
        policy: by default the algorithm's policy for vectors, images or dictionaries, as fits.
        arguments: those of the algorithm, such as `n_steps=64`. The run gives the seed.
    """
    is_algorithm = isinstance(algorithm, type) and hasattr(algorithm, "policy_aliases")
    require(is_algorithm, f"from_sb3 takes an algorithm's class, such as PPO; got {algorithm!r}")
    for name in arguments.keys() & {"env", "seed"}:
        raise InputError(f"from_sb3 takes no {name}, as each run gives its own")
    objects: dict[str, Any] = {}

    def named(value: Any) -> str:
        name = import_name(value)
        if name.startswith(("<", "__main__:")):
            name = f"<{name.strip('<>')} {len(objects)} {value_digest(value)}>"
        objects[name] = value
        return name

    given = arguments | ({"policy": policy} if policy else {})
    literal = {name: as_literal(x, named) for name, x in given.items()}
    defaults: Any = [
        ("algorithm", Any, field(default=algorithm, metadata=CODE)),
        ("arguments", dict, field(default_factory=partial(copy.deepcopy, literal))),
    ]
    options = make_dataclass("Options", defaults, bases=(Sb3Agent.Options,), frozen=True)
    own = {"__module__": __name__, "__qualname__": "Sb3Agent", "Options": options}
    return type(Sb3Agent)(algorithm.__name__, (Sb3Agent,), own | {"objects": objects})  # type: ignore[no-any-return, misc]


class _Budget:
    def __init__(self) -> None:
        self.done, self.whole = np.zeros(2), np.array([np.inf, _USUAL_STEPS])
        """Episodes and steps."""


class _Endless(int):
    """As `total_timesteps`: `learn` never reaches it, and its schedules read it as a float.

    That is the steps which the run will have taken, at its pace so far.
    """

    budget: _Budget

    def __float__(self) -> float:
        (episodes, steps), (all_episodes, all_steps) = self.budget.done, self.budget.whole
        by_episodes = steps * all_episodes / episodes if episodes else np.inf
        return float(max(min(all_steps, by_episodes, 1e18), steps, 1))


class Sb3Agent(Agent):
    @dataclass(frozen=True)
    class Options:
        algorithm: Any = field(default="stable_baselines3:PPO", metadata=CODE)
        """The class, or its name as module:Class."""
        arguments: dict[str, Any] = field(default_factory=dict)
        """Those of the algorithm."""

    objects: ClassVar[dict[str, Any]] = {}
    """The arguments that are no plain values, by the names that the options have for them."""

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        algorithm, self._lost = options.algorithm, list[str]()
        algorithm = find_callable(algorithm, "algorithm") if type(algorithm) is str else algorithm
        self._flattens = not _is_supported(task.observation_space)
        self._start = getattr(task.action_space, "start", 0)
        self._relay = relay = Relay(*_spaces_for(task, self._flattens))
        weakref.finalize(self, relay.stop).atexit = False
        arguments: dict[str, Any] = {"policy": _usual_policy(algorithm, relay.observation_space)}
        arguments |= self._arguments() | {"env": relay}
        arguments["seed"] = int(self.rng.integers(2**32)) if seed is None else seed % 2**32
        with luck_kept():
            try:
                self.model = algorithm(**arguments)
                """The algorithm itself, to be saved or used as Stable-Baselines3 allows."""
            except (AssertionError, NotImplementedError, TypeError, ValueError) as error:
                raise InputError(f"{algorithm.__name__}: {one_line(error)}") from error
            relay.luck = shared_luck()
        if not arguments.keys() & {"verbose", "tensorboard_log"}:  # its own makes a folder
            from stable_baselines3.common.logger import Logger

            self.model.set_logger(Logger(None, []))
        self._takes_masks = "action_masks" in inspect.signature(self.model.predict).parameters
        self._budget, self._memory, self._logged = _Budget(), None, dict[str, float]()
        self._acted: Any = None
        total = _Endless(10**18)
        total.budget = self._budget
        self._learn = partial(self.model.learn, total)

    def _arguments(self) -> dict[str, Any]:
        """A lambda does not come back from a folder. Playing needs only those of the policy."""

        def found(name: str) -> Any:
            if name in self.objects:
                return copy.deepcopy(self.objects[name])
            if name.startswith("<"):
                raise LookupError
            return find_callable(name, "argument")

        arguments = {}
        for name, value in self.options.arguments.items():
            try:
                arguments[name] = from_literal(value, found)
            except LookupError:
                self._lost.append(name)
        self._require_whole([name for name in self._lost if name.startswith("policy")])
        return arguments

    def _require_whole(self, lost: list[str]) -> None:
        if lost:
            raise InputError(
                f"this agent's {', '.join(lost)} held an object that has no name to import; "
                "pass what from_sb3 returned again, or define that object in a module"
            )

    @property
    def arithmetic(self) -> str:
        import torch

        return f"{torch.__version__} on {self.model.device}, {torch.get_num_threads()} threads"

    @property
    def has_memory(self) -> bool:
        return hasattr(self.model.policy, "lstm_actor")

    def expect_budget(self, episodes: int | None, steps: int | None) -> None:
        """From now on."""
        self._budget.whole = self._budget.done + np.array([episodes or np.inf, steps or np.inf])

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        self._require_whole(self._lost)
        if self._acted is not None:
            self.abandon_episode()
        relay = self._relay
        relay.observation, relay.mask = self._shown(observation), self._mask(action_mask)
        self._acted = ...  # if this is interrupted, the algorithm still waits for a result
        self._acted = self._action(relay.next_action(self._learn))
        return self._acted

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_action_mask: Any = None,
    ) -> None:
        is_own = action is self._acted or np.array_equal(action, self._acted)
        require(is_own, "an agent from from_sb3 learns only from the action that it last chose")
        ends = bool(terminated), bool(truncated)
        self._relay.result = self._shown(next_observation), reward, *ends
        self._budget.done += any(ends), 1
        self._acted = None

    def abandon_episode(self) -> None:
        """The algorithm waits for the result of its last action, and is told of a truncation."""
        relay = self._relay
        if self._acted is not None:
            relay.result, self._acted = (relay.observation, 0.0, False, True), None
        elif relay.result:
            relay.result = *relay.result[:3], not relay.result[2]

    def exploit(self, observation: Any, step: int | None = 0, action_mask: Any = None) -> Any:
        mask = {} if action_mask is None else {"action_masks": self._mask(action_mask)}
        require(step is not None or not self.has_memory, "a recurrent policy needs the `step`")
        shown, memory = self._shown(observation), self._memory if step else None
        action, self._memory = self.model.predict(shown, memory, deterministic=True, **mask)
        return self._action(action)

    def metrics(self) -> dict[str, float]:
        """What the algorithm has logged of its training since the last episode."""
        logged = self.model.logger.name_to_value.items() if self._relay.result else ()
        now = {k: float(x) for k, x in logged if k.startswith(("train/", "rollout/explor"))}
        new, self._logged = {} if now == self._logged else now, now
        return new

    def state_dict(self) -> State:
        return {k: x.numpy(force=True) for k, x in self.model.policy.state_dict().items()}

    def load_state_dict(self, state: State) -> None:
        import torch

        self.model.policy.load_state_dict({k: torch.tensor(x) for k, x in state.items()})

    def _shown(self, observation: Any) -> Any:
        if self._flattens:
            return spaces.flatten(self.task.observation_space, observation)
        return observation

    def _action(self, action: Any) -> Any:
        action = np.asarray(action + self._start, self.task.action_space.dtype)
        return int(action) if isinstance(self.task.action_space, spaces.Discrete) else action

    def _mask(self, mask: Any) -> Any:
        """In sb3-contrib's form, with the dimensions' masks end to end."""
        require(
            mask is None or self._takes_masks, "of these algorithms, only MaskablePPO takes masks"
        )
        if not self._takes_masks:
            return None
        actions = codec(self.task.action_space, "action")
        joint = np.ones(actions.size, bool) if mask is None else checked_mask(mask, actions)
        joint, axes = joint.reshape(actions.radices), range(len(actions.radices))
        parts = [joint.any(tuple(x for x in axes if x != i)) for i in axes]
        is_product = np.prod([part.sum() for part in parts]) == joint.sum()
        require(is_product, "MaskablePPO masks each dimension alone, and this mask ties them")
        return np.concatenate(parts)


def _is_supported(space: spaces.Space[Any]) -> bool:
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    return all(isinstance(x, ARRAYS) and not np.any(getattr(x, "start", 0)) for x in parts)


def _spaces_for(task: Task, flattens: bool) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    """Copies, as the algorithm seeds them. Whole numbers count from 0."""
    observations, actions = copy.deepcopy((task.observation_space, task.action_space))
    for path, leaf in keyed_leaves(observations):
        require(
            isinstance(leaf, ARRAYS),
            f"Stable-Baselines3 cannot take the observations {list(path)}, {one_line(leaf):.80}; "
            "keep only the other keys with `wrapper='FilterObservation(filter_keys=[...])'`",
        )
    if isinstance(actions, spaces.Discrete):
        actions = spaces.Discrete(actions.n)
    elif isinstance(actions, spaces.MultiDiscrete):
        actions = spaces.MultiDiscrete(actions.nvec)
    return spaces.flatten_space(observations) if flattens else observations, actions


def _usual_policy(algorithm: Any, space: spaces.Space[Any]) -> str:
    from stable_baselines3.common.preprocessing import is_image_space

    is_frame = is_image_space(space) and sorted(space.shape or ())[1] >= 36  # its CNN's least
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Cnn" if is_frame else "Mlp"
    return next((x for x in algorithm.policy_aliases if x.startswith(kind)), f"{kind}Policy")
