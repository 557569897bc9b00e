"""Counts, switches and mistakes, as people type them."""

import importlib
import re
import shlex
import typing
import warnings
from dataclasses import fields

import gymnasium as gym
import pytest
from commands import dmfp as command
from toy_envs import Corridor

import dmfp
import dmfp_core
from dmfp_agents.registry import BUILT_IN, options_class
from dmfp_scripts.cli import sweep_flags
from dmfp_scripts.cli.helptext import is_required, meanings, positional
from dmfp_scripts.cli.parsing import parse
from dmfp_scripts.cli.words import as_flag, mapping
from dmfp_scripts.main import COMMANDS

pytestmark = pytest.mark.usefixtures("here")
SPELLINGS = ["1e4", "10,000", "10_000", "1E+04", "0.1e5", "10000.0"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_reads_counts_and_explains_its_flags(name, capsys):
    cls = importlib.import_module(f"dmfp_scripts.{COMMANDS[name][0]}").Args
    hints = typing.get_type_hints(cls)
    counts = {k: x for k, x in hints.items() if x in (int, int | None, tuple[int, ...])}
    places = [x.name for x in positional(cls)]
    needed = [
        f"{as_flag(x.name)}=x" for x in fields(cls) if is_required(x) and x.name not in places
    ]
    for text in SPELLINGS[:3]:
        words = [word for x in counts for word in (as_flag(x), text)]
        args = parse(cls, ["1e4"] * len(places) + needed + words, name)
        assert all(getattr(args, x) in (10_000, (10_000,)) for x in counts)
        assert all(str(getattr(args, x)) == "1e4" for x in places)
    assert command(f"{name} --help") == 0
    listed = re.findall(r"^  (--[\w-]+|[A-Z]+)", capsys.readouterr().out, re.M)
    assert listed[: len(hints)] == [x.upper() if x in places else as_flag(x) for x in hints]
    assert meanings(cls).keys() >= hints.keys()


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_count_in_an_option_a_sweep_or_an_argument(text):
    entry = f"dqn --replay-size={text} --batch-size 8, {text} --shared-layers {text} 64,32"
    options = sweep_flags.agents([f"{entry} --n-steps [1, {text}]"], ())[0].entry[1]
    assert options == {
        "replay_size": 10_000,
        "batch_size": [8, 10_000],
        "shared_layers": (10_000, 64, 32),
        "n_steps": [1, 10_000],
    }
    grid = sweep_flags.env_grid(shlex.split(f"a={text} b=5 {text} c=[{text}]"))
    assert grid == {"a": [10_000], "b": [5, 10_000], "c": [10_000]}
    given = mapping("", f'{{"size": {text}, "max_episode_steps": {text}, "render_mode": null}}')
    env = dmfp.make_env("dmfp/RiverSwim-v0", env_kwargs=given, wrapper=f"TimeLimit({text})")
    assert (env.observation_space.n, repr(env._max_episode_steps)) == (10_000, "10000")


def test_a_comma_parts_values_where_it_always_has():
    assert sweep_flags.env_grid(["size=100,200,400"]) == {"size": [100, 200, 400]}
    for text in "size=2 500", "size=2, 500", "size=[2,500]":
        assert sweep_flags.env_grid(text.split()) == {"size": [2, 500]}
    text = """{'n': 2,500, 'pair': [2,500], 'name': '10,000', 'by': {0:1,100:2}, 'on': FALSE}"""
    wanted = {"n": 2500, "pair": [2, 500], "name": "10,000", "by": {"0": 1, "100": 2}, "on": False}
    assert mapping("", text) == wanted


def test_python_takes_whole_floats_as_counts(monkeypatch):
    monkeypatch.setattr("dmfp.report.curves.plot_run", lambda *_: None)
    monkeypatch.setattr("dmfp.report.belief_maps.save_figure", lambda *_, **__: None)
    env = gym.make("dmfp/Chain-v0", size=1e1, horizon=3.0)
    assert dmfp.train(("ce", {"max_states": 1e2}), env, 1e1, 1e3, out="run").steps.sum() == 30
    assert dmfp.evaluate("run", episodes=1e1, seed=1e3).steps.size == 10
    assert "step 2 " in dmfp.inspect("run", samples=1e1, stage=2.0, states=1e1, seed=1e1).title
    assert dmfp_core.train(dmfp.make_agent("ce", env, 1e3), env, 1e1, 1e3).steps.size == 10
    counts = {"seeds": 2.0, "first_seed": 1e1, "workers": 1.0, "steps": 1e1}
    runs = dmfp.compare("ce", "dmfp/Chain-v0", env_grid={"size": [1e1]}, **counts).runs
    assert runs.seed.tolist() == [10, 11]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *((x, False) for x in ("false", "False", " NO", "0", "off", 0)),
        ("yes", True),
        ("True", True),
    ],
)
def test_a_switch_of_an_environment_is_never_misread(text, meant):
    lake = dmfp.make_env("FrozenLake-v1", is_slippery=text)
    assert len(lake.unwrapped.P[0][0]) == (3 if meant else 1)
    sea = gym.make("dmfp/DeepSea-v0", size=2, stochastic=text).unwrapped.mdp
    assert (sea.probability < 1).any() == meant
    timed = dmfp.make_env(Corridor, horizon=4, wrapper=f"TimeAwareObservation({text!r})")
    assert isinstance(timed.observation_space, gym.spaces.Box) == meant


def test_what_an_argument_is_comes_from_its_annotation_its_default_or_a_base_class():
    class Base(Corridor):
        def __init__(self, windy=True, later: "bool | None" = None, **rest):
            self.seen = {"windy": windy, "later": later, **rest}
            self.observation_space = self.action_space = gym.spaces.Discrete(2)

    class Derived(Base):
        def __init__(self, name="a", size=3, pay: float = 1, **kwargs):
            super().__init__(name=name, size=size, pay=pay, **kwargs)

    given = {"windy": "no", "later": "off", "name": "false", "size": 1e3, "pay": 1e3}
    with warnings.catch_warnings(action="error"):
        seen = dmfp.make_env(Derived, **given, other="False").seen
    assert repr(seen) == repr(
        {"windy": False, "later": False, "name": "false", "size": 1000, "pay": 1e3, "other": False}
    )
    for name, text in ("mode", "off"), ("mode", "0"), ("windy", "gusts"):
        with pytest.raises(dmfp.InputError, match=f"""true or false, or "'{text}'" for the text"""):
            dmfp.make_env(Derived, **{name: text})
        assert dmfp.make_env(Derived, **{name: f"'{text}'"}).seen[name] == text
    seen = dmfp.make_env(Derived, a="''off''", b="'left'", name="'off'").seen
    assert (seen["a"], seen["b"], seen["name"]) == ("'off'", "'left'", "'off'")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --episodes many", "--episodes takes a whole number, got 'many'"),
        ("train --episodes 10.000", "--episodes takes a whole number, got '10.000'"),
        ("train --episodes 1e-1", "--episodes takes a whole number, got '1e-1'"),
        ("train --steps --seed 1", "--steps takes a whole number, but none follows it"),
        ("train --beta=0,5", "--beta takes a finite number, got '0,5'"),
        ("train --reward-range 1", "--reward-range takes 2 finite numbers, got '1'"),
        ("train --gamma 2", "gamma must lie in [0, 1], got 2.0"),
        ("train --overwrite no", "--overwrite takes no value; write --overwrite or --no-overwrite"),
        ("train -seed 3", "unknown option of dmfp train '-seed'; the nearest is '--seed'"),
        ("train psrl", "dmfp train did not expect 'psrl'; see dmfp train --help"),
        ("train --bins 2,500", "--bins 2,500 could be one number or several; write 2500 or 2 500"),
        ("evaluate --seed 1", "dmfp evaluate needs RUN. The run folder."),
        ("evaluate --seed x run", "--seed takes a whole number, got 'x'"),
        ("evaluate --render a b", "dmfp evaluate did not expect 'b'; see dmfp evaluate --help"),
        (
            "train --env FrozenLake-v1 --env-kwargs \"{'is_slippery': 'nope'}\"",
            "is_slippery must be true or false, got 'nope'",
        ),
        (
            "compare --agents 'dqn --batch-size 64,128'",
            "--batch-size 64,128 could be one number or several; write 64128 or 64 128",
        ),
        *(
            (
                f"compare --env-grid size={values}",
                "--env-grid size: 2,500 could be one number or two; write 2500 or 2 500",
            )
            for values in ("2,500", "10 2,500, 5,000")
        ),
        (
            "compare --env-grid size=1,000,10,000",
            "the commas in 1,000,10,000 could mark thousands or part values; write thousands as "
            "10000, 10_000 or 1e4",
        ),
    ],
)
def test_a_bad_word_gets_one_plain_line(line, message, capsys):
    assert command(line) == 2
    assert capsys.readouterr().err == f"error: {message}\n"


def flags_in_help(words, capsys):
    assert command(f"train {words} --help") == 0
    text = capsys.readouterr().out
    assert "dmfp train --agent NAME --help" in text
    return re.findall(r"^  (--[\w-]+).*\n {6}\S", text, re.M)


@pytest.mark.parametrize("agent", ["dmfp", "psrl", "ucb-q", "boot-dqn"])
def test_help_explains_each_option_of_the_chosen_agent_once(agent, capsys):
    shown = flags_in_help(f"--agent={agent}" * (agent != "dmfp"), capsys)
    own = {as_flag(x.name) for x in fields(options_class(agent))}
    assert len(shown) == len(set(shown))
    assert own - set(shown) == ({"--novelty", "--bounded", "--move-on"} & own)
    assert {"--beta", "--heads", "--tolerance"} & set(shown) <= own


def test_every_option_has_a_meaning():
    for cls in map(options_class, BUILT_IN):
        assert meanings(cls).keys() >= {x.name for x in fields(cls)}
