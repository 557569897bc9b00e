"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import ast
import functools
import importlib
import inspect
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import ROOT, dmfp
from matplotlib import pyplot

import dmfp as package
from dmfp_agents.registry import BUILT_IN

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
OWN, EXPERIMENTS = DOCS / "your-own.md", DOCS / "experiments.md"
RUNNABLE_COMMANDS = ("your-own.md", "experiments.md", "logs.md", "agents.md")
"""The commands on the other pages are long measurements."""
SAVED = r"Save this as (\w+\.py)"


@pytest.fixture
def quickly(here, monkeypatch):
    """Comparisons get two seeds, and start no workers."""
    compare = package.compare

    def smaller(*given, seeds=2, **named):
        seeds = 2 if isinstance(seeds, int) else list(seeds)[:2]
        return compare(*given, **named | {"seeds": seeds, "workers": 1})

    monkeypatch.setattr(package, "compare", smaller)
    sys.path.insert(0, str(here))
    yield
    pyplot.close("all")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(code):
    Path("example.py").write_text(code, "utf-8")
    return runpy.run_path("example.py", run_name="__main__")


def save_files(page):
    for code in blocks(page, "python"):
        for name in re.findall(SAVED, code):
            Path(name).write_text(code, "utf-8")


def run_commands(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        assert dmfp(line.removeprefix("dmfp ")) == 0, line


def follow(tutorial):
    """From top to bottom, as one script. Returns its variables."""
    page = DOCS / "tutorials" / tutorial
    save_files(page)
    variables = run("\n".join(x for x in blocks(page, "python") if not re.search(SAVED, x)))
    run_commands(page)
    return variables


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, quickly):
    save_files(OWN)
    for code in blocks(page, "python"):
        if "savefig" not in code:
            run(code)
    if page.name in RUNNABLE_COMMANDS:
        run_commands(page)


def test_links_resolve():
    for page in (ROOT / "README.md", *DOCS.rglob("*.md")):
        text = page.read_text("utf-8")
        for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", text):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                assert anchor in slugs, (page.name, target)


@pytest.mark.parametrize("figure", ["deep-sea.png", "dirichlet.png", "bonus.png"])
def test_an_experiment_takes_ten_lines_and_draws_the_manuals_figure(figure, quickly):
    (code,) = (x for x in blocks(EXPERIMENTS, "python") if f'"{figure}"' in x)
    assert len(code.splitlines()) <= 10
    save_files(OWN)
    summary = run(code)["result"].summary
    drawn = [line.get_ydata() for line in pyplot.gca().lines]
    assert Path(figure).exists()
    assert len(drawn) == summary.agent.nunique()
    assert np.isfinite(np.concatenate(drawn)).all()
    if figure == "deep-sea.png":  # no agent can try the pairs of a sea in fewer episodes than this
        assert all(line[-1] > 20 > line[0] for line in drawn)


@pytest.mark.parametrize("agent", ["sampling:Psrl", "eubrl:Eubrl", "upper:Upper"])
@pytest.mark.filterwarnings("error")
def test_the_manuals_planners_are_short_and_learn_river_swim(agent, quickly):
    save_files(OWN)
    assert len(Path(agent.split(":")[0] + ".py").read_text().splitlines()) <= 25
    for seed in range(3):
        run = package.train(agent, "dmfp/RiverSwim-v0", 120, seed)
        assert np.median(run.regret[-20:]) < 0.02 * run.optimal_value < run.regret[0]
    masked = package.train(agent, "Taxi-v4", 5, 0, horizon=20, action_masks=True)
    assert masked.returns.min() == -20  # an action that the mask forbids costs 10
    for options in {"gamma": 0.7}, {"stage_dependent": True}:
        run = package.train((agent, options), "dmfp/RiverSwim-v0", 3, 0)
        assert np.isfinite(run.regret).all()


def test_the_tutorial_on_comparing_shows_what_it_says(quickly):
    regret = follow("compare-agents.md")["result"].summary.set_index("agent")["mean"]
    assert regret["q-learning"] == pytest.approx(330, abs=5)
    assert regret["dmfp"] < regret["q-learning"] / 3


def test_the_tutorial_on_environments_shows_what_it_says(quickly):
    shown, day = follow("plug-in-an-environment.md"), importlib.import_module("shop").day

    @functools.cache
    def best(stock, days):
        orders = [[day(stock, order, customers) for customers in range(4)] for order in range(4)]
        return days and max(np.mean([r + best(s, days - 1) for s, r in x]) for x in orders)

    room, shop = shown["run"], shown["shop"]
    assert [room.agent.exploit([inside, 5])[0] for inside in (15, 20, 23)] == [1, 0.5, 0]
    assert shop.optimal_value == pytest.approx(best(0, 20)) == 58.5
    assert shop.regret[-20:].mean() < shop.regret[:5].mean() / 2


def test_the_tutorial_on_logs_shows_what_it_says(quickly):
    with pytest.warns(package.SupportWarning, match="'discount' in state 'active'"):
        shown = follow("decide-from-a-log.md")
    advice, truth = shown["advice"], shown["truth"]
    assert advice.policy == {"new": "call", "active": "wait", "lapsing": "discount"}
    best = truth.optimal_value(gamma=0.95)
    assert truth.evaluate(shown["chosen"], gamma=0.95) == pytest.approx(best)
    present = truth.evaluate([*shown["habits"], [1, 0, 0]], gamma=0.95)
    for posterior, value in (advice.value, best), (shown["present"], present), (shown["change"], 0):
        low, high = posterior.interval(0.9)
        assert low < value < high


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(DOCS / "hooks" / "reference.py"))


def test_each_public_name_has_a_docstring_and_one_page(reference):
    pages = [entry for entries in reference["sections"]().values() for entry in entries]
    assert len({page.path.lower() for page in pages}) == len(pages)
    assert {page.name for page in pages} >= BUILT_IN.keys()
    for home in ("dmfp", "dmfp_core", "dmfp_agents", "dmfp_envs", "dmfp_core.maxima"):
        module = importlib.import_module(home)
        for thing in (getattr(module, name) for name in module.__all__):
            heading = f"::: {thing.__module__}.{thing.__qualname__}\n"
            assert sum(page.markdown.startswith(heading) for page in pages) == 1, thing
    for thing in reference["objects"]():  # from the source, as a dataclass makes one up
        assert ast.get_docstring(ast.parse(inspect.getsource(thing)).body[0]), thing
        ours = [x for x in getattr(thing, "__mro__", ()) if x.__module__.startswith("dmfp")]
        for member in reference["MEMBERS"].get(thing.__name__, "").split():
            defines = rf"def {member}\(|(    |self\.){member}(:| =)"
            assert any(re.search(defines, inspect.getsource(x)) for x in ours), (thing, member)


def test_each_option_of_an_agent_has_its_meaning_and_default(reference):
    env = package.make_env("dmfp/RiverSwim-v0")
    for agent in BUILT_IN:
        assert [name for name, _, meaning in reference["option_rows"](agent) if not meaning] == []
    made = vars(package.make_agent("beb", env).options)
    assert {x[0]: ast.literal_eval(x[1]) for x in reference["option_rows"]("beb")} == made
