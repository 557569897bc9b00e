"""Counts, switches and mistakes, as people type them."""

import importlib
import re
import typing
import warnings
from dataclasses import fields

import gymnasium as gym
import pytest
from commands import dmfp as command
from toy_envs import Corridor

import dmfp
from dmfp_agents.registry import BUILT_IN, options_class
from dmfp_scripts.main import COMMANDS

pytestmark = pytest.mark.usefixtures("here")
SPELLINGS = ["1e4", "10,000", "10_000", "1E+04", "0.1e5", "10000.0"]


class Started(Exception):
    pass


@pytest.fixture
def asked(monkeypatch):
    """The arguments with which a command line would start its work."""

    def stop(args=None, **keywords):
        raise Started(vars(args) if args else keywords)

    def asked(line):
        name = next(x for x in COMMANDS if line.startswith(f"{x} "))
        work = (dmfp, name) if name in ("train", "compare") else (module_of(name), "run")
        with monkeypatch.context() as patch, pytest.raises(Started) as started:
            patch.setattr(*work, stop)
            command(line)
        return started.value.args[0]

    return asked


def module_of(name):
    return importlib.import_module(f"dmfp_scripts.{COMMANDS[name][0]}")


def as_flag(name):
    return "--" + name.replace("_", "-")


def explained(line, capsys, monkeypatch):
    """The flags that the help lists with some words of explanation."""
    monkeypatch.setenv("COLUMNS", "80")
    assert command(f"{line} --help") == 0
    entries = re.split(r"^. (?=--)", capsys.readouterr().out, flags=re.M)[1:]
    syntax = re.compile(r"--[\w-]+|\{.*?\}|\((default|repeatable).*", re.S)
    return {re.match(r"[\w-]+", x)[0] for x in entries if re.search("[a-z]", syntax.sub("", x))}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_reads_counts_and_explains_its_flags(name, asked, capsys, monkeypatch):
    hints = typing.get_type_hints(module_of(name).Args)
    counts = [k for k, x in hints.items() if x in (int, int | None, tuple[int, ...])]
    place = {"evaluate": "run", "inspect": "run", "fit": "log", "reproduce": "name"}.get(name)
    for text in SPELLINGS[:3]:
        flags = " ".join(f"{as_flag(x)} {text}" for x in counts)
        args = asked(f"{name} {flags} {'1e4' * bool(place)}")
        assert all(args[x] in (10_000, (10_000,)) for x in counts)
        assert not place or str(args[place]) == "1e4"
    assert explained(name, capsys, monkeypatch) >= {as_flag(x) for x in hints if x != place}


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_count_in_an_option_a_sweep_or_an_argument(text, asked):
    entry = f"dqn --replay-size={text} --batch-size 8, {text} --shared-layers {text} 64,32"
    kwargs = f'{{"size": {text}, "max_episode_steps": {text}, "render_mode": null}}'
    args = asked(
        f"compare --agents '{entry} --n-steps [1, {text}]' --env-kwargs '{kwargs}' "
        f"--env-grid a={text} b=5 {text} c=[{text}]"
    )
    assert args["agents"][0].entry[1] == {
        "replay_size": 10_000,
        "batch_size": [8, 10_000],
        "shared_layers": (10_000, 64, 32),
        "n_steps": [1, 10_000],
    }
    assert args["env_grid"] == {"a": [10_000], "b": [5, 10_000], "c": [10_000]}
    given = args["env_kwargs"]
    env = dmfp.make_env("dmfp/RiverSwim-v0", env_kwargs=given, wrapper=f"TimeLimit({text})")
    assert (env.observation_space.n, repr(dmfp.Task.of(env).time_limit)) == (10_000, "10000")


def test_a_comma_parts_values_where_it_always_has(asked):
    assert asked("compare --env-grid size=100,200,400")["env_grid"] == {"size": [100, 200, 400]}
    for text in "size=2 500", "size=2, 500", "size=[2,500]":
        assert asked(f"compare --env-grid {text}")["env_grid"] == {"size": [2, 500]}
    text = """{'n': 2,500, 'pair': [2,500], 'name': '10,000', 'by': {0:1,100:2}, 'on': FALSE}"""
    wanted = {"n": 2500, "pair": [2, 500], "name": "10,000", "by": {"0": 1, "100": 2}, "on": False}
    assert asked(f'train --env-kwargs "{text}"')["env_kwargs"] == wanted


@pytest.mark.parametrize(
    "words",
    [
        "size=4,6 noise=0.5",
        "size=4, 6 noise = 0.5",
        "size=4 6 noise=[0.5]",
        "'size=[4, 6]' noise=0.5,",
        """'{"size": [4, 6], "noise": [0.5]}'""",
        """size=4,6 "{'noise': [0.5]}" """,
    ],
)
def test_a_grid_as_people_type_it(words, asked):
    assert asked(f"compare --env-grid {words}")["env_grid"] == {"size": [4, 6], "noise": [0.5]}


@pytest.mark.parametrize(
    ("entry", "label", "options"),
    [
        ("dmfp --beta 1", "dmfp-beta-1", {"beta": 1}),
        ("dmfp --beta 0.5 1 --tail 3", "dmfp-tail-3", {"beta": [0.5, 1], "tail": 3}),
        ("dmfp --beta=0.5, 1", "dmfp", {"beta": [0.5, 1]}),
        ("dmfp --beta [0.5, 1]", "dmfp", {"beta": [0.5, 1]}),
        ("dmfp --variance paper propagated", "dmfp", {"variance": ["paper", "propagated"]}),
        ("ce --prior-mass None 1", "ce", {"prior_mass": [None, 1]}),
        ("ce --fixed-policy [true,false]", "ce", {"fixed_policy": [True, False]}),
        ("ce --reward-range -1 1", "ce-reward-range-minus1-1", {"reward_range": (-1, 1)}),
        ("dqn --shared-layers [[8],[8,8]]", "dqn", {"shared_layers": [[8], [8, 8]]}),
    ],
)
def test_several_values_of_an_option_are_a_sweep(entry, label, options, asked):
    assert asked(f"compare --agents '{entry}'")["agents"] == [(label, (entry.split()[0], options))]


def test_python_takes_whole_floats_as_counts(monkeypatch):
    monkeypatch.setattr("dmfp.report.belief_maps.save_figure", lambda *_, **__: None)
    env = gym.make("dmfp/Chain-v0", size=1e1, horizon=3.0)
    assert dmfp.train(("ce", {"max_states": 1e2}), env, 1e1, 1e3, out="run").steps.sum() == 30
    assert dmfp.evaluate("run", episodes=1e1, seed=1e3).steps.size == 10
    assert "step 2 " in dmfp.inspect("run", samples=1e1, stage=2.0, states=1e1, seed=1e1).title
    assert dmfp.train(dmfp.make_agent("ce", env, 1e3), env, 1e1, 1e3).steps.size == 10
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
        (
            "train --out my runs",
            "--out takes one path, got 'my runs'; a value with spaces goes in double quotes",
        ),
        ("compare --agents dmfp --beta 1 --seeds 3 5", "--seeds takes a whole number, got '3 5'"),
        ("train psrl", "dmfp train did not expect 'psrl'; see dmfp train --help"),
        ("train --bins 2,500", "--bins 2,500 could be one number or several; write 2500 or 2 500"),
        ("evaluate --seed 1", "dmfp evaluate needs RUN; see dmfp evaluate --help"),
        ("evaluate run --seed x", "--seed takes a whole number, got 'x'"),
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


@pytest.mark.parametrize("agent", BUILT_IN)
def test_help_explains_the_options_of_the_chosen_agent(agent, capsys, monkeypatch):
    shown = explained("train" + f" --agent={agent}" * (agent != "dmfp"), capsys, monkeypatch)
    classes = module_of("train").Args, options_class(agent)
    assert shown == {as_flag(x.name) for cls in classes for x in fields(cls)}
