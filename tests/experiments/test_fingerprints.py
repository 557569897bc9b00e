import importlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from commands import ROOT, episodes, table
from commands import dmfp as command
from notebook import AGENT, cell
from toy_envs import Corridor

import dmfp
from dmfp.experiments import fingerprint

RIVER = "dmfp/RiverSwim-v0"
SMALL = {"episodes": 12, "workers": 1}

MINE = '''
import dmfp
from helper import WEIGHT

POWER = 1

class Mine(dmfp.BonusAgent):
    """An agent."""

    def bonus(self, model):
        return WEIGHT / (1 + model.visits) ** POWER
'''
PAID = """
from toy_envs import Corridor
from pathlib import Path

AT_IMPORT = float(Path("import.txt").read_text())

class Paid(Corridor):
    def __init__(self):
        super().__init__()
        self.pay = float(Path("init.txt").read_text())
        Path("log.txt").write_text(str(id(self)))
        Path("log.txt").read_text()

    def step(self, action):
        cell, _, *rest = super().step(action)
        return cell, AT_IMPORT + self.pay + float(Path("step.txt").read_text()) + 0.5, *rest
"""


def edit(name, old, new):
    """Python tells a stale .pyc by the second and the size."""
    path = Path(name)
    assert old in path.read_text()
    time.sleep(0.02)  # a file's clock is coarse
    path.write_text(path.read_text().replace(old, new))
    shutil.rmtree("__pycache__", ignore_errors=True)


def restart():
    for name in ("mine", "helper", "paid", "level"):
        sys.modules.pop(name, None)


def everything(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def assert_never_mixed(compare, change, named):
    """A change is refused by name and touches nothing; redone, it gives what a new folder gives."""
    first = compare(out="out", seeds=2)
    change()
    before = everything("out")
    with pytest.raises(dmfp.InputError, match=f"(?s)before a change to .*{named}.*'redo'.*'keep'"):
        compare(out="out", seeds=3)
    assert everything("out") == before
    redone, fresh = compare(out="out", seeds=3, on_change="redo"), compare(seeds=3)
    pd.testing.assert_frame_equal(redone.episodes, fresh.episodes)
    assert not redone.summary.mixed.any()
    assert not redone.episodes.query("seed < 2").reset_index(drop=True).equals(first.episodes)


@pytest.fixture
def mine():
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("WEIGHT = 1")


@pytest.fixture
def grid():
    Path("map.txt").write_text("S..G")
    return {"env": "dmfp/GridWorld-v0", "env_kwargs": {"map_file": "map.txt"}, "horizon": 6}


def test_an_edited_map(grid):
    assert_never_mixed(
        lambda **rest: dmfp.compare(["ce", "psrl"], **grid, **SMALL, **rest),
        lambda: edit("map.txt", "S..G", "S.G."),
        "table, the file map.txt",
    )


@pytest.mark.parametrize(
    ("file", "old", "new"), [("mine", "WEIGHT /", "-WEIGHT /"), ("helper", "1", "-9")]
)
def test_an_edited_agent_or_a_module_that_it_imports(mine, file, old, new):
    assert_never_mixed(
        lambda **rest: dmfp.compare("mine:Mine", RIVER, **SMALL, **rest),
        lambda: (edit(f"{file}.py", old, new), restart()),
        f"the source of {file}",
    )


@pytest.mark.parametrize("file", ["import.txt", "init.txt", "step.txt", "paid.py"])
def test_an_environment_without_a_table_and_the_files_that_it_reads(file):
    for name in ("import", "init", "step"):
        Path(f"{name}.txt").write_text("0.5")
    Path("paid.py").write_text(PAID)
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", "paid:Paid", horizon=3, **SMALL, **rest),
        lambda: (edit(file, "0.5", "7.5"), restart()),
        "the first episodes" if file == "import.txt" else file.removesuffix(".py"),
    )


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("RATE = -3", "RATE"),
        ("def bonus(visits): return visits", "bonus"),
        ("Counting.choose = lambda self, state: [1, 0, 0]", "Counting"),
        (AGENT.replace("horizon=1", "horizon=2"), "bandit"),
    ],
    ids=["constant", "helper", "method", "factory"],
)
def test_an_edit_in_a_notebook(change, named):
    own = cell(AGENT)
    assert_never_mixed(
        lambda **rest: dmfp.compare(own["Counting"], own["bandit"], **SMALL, **rest),
        lambda: cell(change, own),
        named,
    )


def test_an_edited_instance():
    env = dmfp.make_env("CartPole-v1", bins=2, bounds=(-1, 1))
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", env, **SMALL, **rest),
        lambda: setattr(env.unwrapped, "gravity", 900),
        "attributes",
    )


def test_what_changes_no_result_is_no_change(mine):
    own = cell(AGENT)
    cell("calls = []\ndef counted(): calls.append(1); return bandit()", own)

    def finished():
        dmfp.compare(["mine:Mine", own["Counting"]], own["counted"], out="out", seeds=1, **SMALL)
        return [everything(run) for run in Path("out").glob("*/seed-0")]

    before = finished()
    edit("mine.py", '"""An agent."""', '"""My agent."""  # a comment\n')
    restart()
    cell("# run again\n\n" + AGENT + "\nunrelated = 3", own)
    assert finished() == before
    assert len(before) == 2


def test_a_module_that_differs_from_its_file_is_not_run(mine):
    def regret():
        return dmfp.compare("mine:Mine", RIVER, seeds=1, **SMALL).summary.regret.item()

    def reload(*names):
        for name in names:
            importlib.reload(sys.modules[name])

    first = regret()
    edit("helper.py", "1", "-9")
    with pytest.raises(dmfp.InputError, match="helper has changed since Python imported it"):
        regret()
    reload("helper", "mine")
    assert regret() != first


def test_old_code_that_ran_after_an_edit_is_not_taken_for_the_new(mine):
    sys.path.insert(0, str(Path.cwd()))
    importlib.import_module("mine")
    edit("mine.py", "WEIGHT /", "-WEIGHT /")
    assert_never_mixed(
        lambda **rest: dmfp.compare("mine:Mine", RIVER, **SMALL, **rest), restart, "mine.Mine.bonus"
    )


@pytest.mark.parametrize(
    "change", ["POWER = -1", "Mine.SIGNS[0] = -1", "Mine.bonus = lambda *_: 0"]
)
def test_an_assignment_to_a_module(mine, change):
    edit("mine.py", '"""An agent."""', "SIGNS: list = [1]")
    edit("mine.py", "WEIGHT /", "self.SIGNS[0] /")
    assert_never_mixed(
        lambda **rest: dmfp.compare("mine:Mine", RIVER, **SMALL, **rest),
        lambda: exec(change, vars(sys.modules["mine"])),
        "mine.",
    )


def test_a_module_may_count_rewrite_its_functions_and_be_edited_while_it_runs(mine):
    Path("helper.py").write_text("WEIGHT = 1\nCALLS = 0\nSEEN = [None]")
    edit("mine.py", "import dmfp", "import dmfp, helper, typeguard")
    body = "helper.CALLS += 1; helper.SEEN.append(1)\n"
    body += "        EDIT and open('mine.py', 'a').write('x = 1;')"
    edit("mine.py", "        return", f"        {body}\n        return")
    edit(
        "mine.py",
        "POWER = 1",
        "POWER = 1\nEDIT = len('')\n@typeguard.typechecked\ndef f(x: int): ...",
    )
    for seeds in (1, 2):
        assert not dmfp.compare("mine:Mine", RIVER, seeds=seeds, out="out", **SMALL).failures
    sys.modules["mine"].EDIT = True
    assert len(dmfp.compare("mine:Mine", RIVER, seeds=2, **SMALL).runs) == 2


PAYS = """
import functools, importlib, runpy
import gymnasium as gym
from toy_envs import Corridor

class Pays(Corridor):
    def __init__(self, pay=1):
        super().__init__()
        self.pay = pay

    def step(self, action):
        return 0, self.pay() if callable(self.pay) else self.pay, True, False, {}

    def amount(self):
        return self.pay

class Rebuilt(Pays, gym.utils.EzPickle):
    def __init__(self):
        Pays.__init__(self), gym.utils.EzPickle.__init__(self)

load = functools.cache(lambda: float(open("level.py").read()[6:]))
cached = lambda: Pays(load())
imported = lambda: Pays(importlib.import_module("level").PAY)
run = lambda: Pays(runpy.run_path("level.py")["PAY"])
"""


@pytest.mark.parametrize("factory", ["imported", "run"])
def test_python_that_no_import_statement_names(factory):
    Path("level.py").write_text("PAY = 1")
    sys.path.insert(0, str(Path.cwd()))
    env = cell(PAYS)[factory]
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", env, **SMALL, **rest),
        lambda: (edit("level.py", "1", "100"), restart()),
        "level.py" if factory == "run" else "the first episodes",
    )


def test_a_cached_copy_of_a_file_is_not_taken_for_the_file():
    Path("level.py").write_text("PAY = 1")
    own = cell(PAYS)
    own["load"]()
    edit("level.py", "1", "100")
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", own["cached"], **SMALL, **rest),
        own["load"].cache_clear,
        "the first episodes",
    )


def from_outside():
    return dmfp.make_env("CartPole-v1", bins=3, bounds=(-1, float(os.environ["HIGH"])), horizon=15)


def test_a_variable_of_the_environment(monkeypatch):
    monkeypatch.setenv("HIGH", "1")
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", from_outside, **SMALL, **rest),
        lambda: monkeypatch.setenv("HIGH", "0.1"),
        "the first episodes",
    )


def test_a_change_that_shows_only_in_the_actions(monkeypatch):
    class Steered(dmfp.Agent):
        def act(self, observation):
            return int(os.environ["ACTION"])

        def observe(self, *transition):
            pass

    given = {"episodes": 2, "workers": 1, "horizon": 5, "out": "out"}
    monkeypatch.setenv("ACTION", "0")
    dmfp.compare(Steered, "MountainCar-v0", seeds=1, **given)
    monkeypatch.setenv("ACTION", "2")
    with pytest.raises(dmfp.InputError, match="the first episodes"):
        dmfp.compare(Steered, "MountainCar-v0", seeds=2, **given)


def test_seeds_that_were_left_out_of_a_redo_are_still_stale(monkeypatch):
    monkeypatch.setenv("HIGH", "1")
    dmfp.compare("ce", from_outside, seeds=3, out="out", **SMALL)
    monkeypatch.setenv("HIGH", "0.1")
    dmfp.compare("ce", from_outside, seeds=1, out="out", on_change="redo", **SMALL)
    with pytest.raises(dmfp.InputError, match="2 of 3 runs"):
        dmfp.compare("ce", from_outside, seeds=3, out="out", **SMALL)
    with pytest.warns(UserWarning, match="keeping 2 of 3"):
        dmfp.compare("ce", from_outside, seeds=3, out="out", on_change="keep", **SMALL)
    with pytest.warns(UserWarning, match="see the column mixed"):
        assert dmfp.load_results("out").summary.mixed.item()


LATE = """
import dmfp
from types import SimpleNamespace
SWITCH, CONFIG = 40, SimpleNamespace(sizes={1})

class Late(dmfp.BonusAgent):
    def bonus(self, model):
        return 9.0 * (self.plans > SWITCH) * max(CONFIG.sizes) * self.rng.random(model.visits.shape)
"""


@pytest.mark.parametrize(
    "change", ["SWITCH = 45", "CONFIG.sizes = {0}", LATE.replace("9.0", "0.0")]
)
def test_an_edit_in_a_notebook_that_shows_only_after_the_replay(change):
    own = cell(LATE)
    assert_never_mixed(
        lambda **rest: dmfp.compare(own["Late"], RIVER, episodes=50, workers=1, **rest),
        lambda: cell(change, own),
        "(SWITCH|CONFIG|Late.bonus)",
    )


SHOP = """
import os, time
import numpy as np
from toy_envs import Corridor

BEGUN, HERE, CACHE = time.time(), os.path.dirname(__file__), {}

class Shop(Corridor):
    def __init__(self):
        super().__init__()
        self.log, self.steps = open("steps.log", "a"), 0
        self.price = float(open(os.path.join(HERE, "data", "price.txt")).read())

    def step(self, action):
        from .tax import net
        self.steps, CACHE[BEGUN] = self.steps + 1, self.log.write("step")
        return 0, net(self.price) * (self.steps > 550), False, False, {}

    def close(self):
        self.log.close()
"""


@pytest.mark.parametrize("file", ["data/price.txt", "tax.py"])
def test_late_edits_in_a_package_whose_clock_cache_and_log_are_no_edits(file):
    Path("store/data").mkdir(parents=True)
    texts = {"shop.py": SHOP, "data/price.txt": "2", "tax.py": "net = lambda x: x / 2"}
    for name, text in (texts | {"__init__.py": ""}).items():
        Path("store", name).write_text(text)

    def compare(**rest):
        for name in [x for x in sys.modules if x.startswith("store")]:
            del sys.modules[name]
        shutil.rmtree("store/__pycache__", ignore_errors=True)
        return dmfp.compare("q-learning", "store.shop:Shop", horizon=50, **SMALL, **rest)

    compare(out="out", seeds=1)
    assert_never_mixed(compare, lambda: edit(f"store/{file}", "2", "40"), file.partition(".")[0])


def test_rare_luck_and_a_counter_of_the_environment_are_no_edits():
    class Lucky(Corridor):
        steps = 0

        def step(self, action):
            self.steps += 1
            return 0, float(np.random.random() < 1e-9), True, False, {}  # noqa: NPY002

    dmfp.train("ce", env := Lucky(), 5, out="run")
    edit("run/episodes.csv", "\n2,1,0.0,", "\n2,1,1.0,")  # as if it had been lucky once
    assert dmfp.train(env=env, resume="run", episodes=6).returns.sum() == 1


def test_one_short_replay_serves_a_setting_and_a_task_that_is_never_the_same_goes_on():
    class Counted(Corridor):
        steps = 0

        def step(self, action):
            Counted.steps += 1
            return 0, os.urandom(1)[0] if self.is_right is None else 0, False, False, {}

    given = {"episodes": 150, "horizon": 10, "workers": 1, "seeds": 3}
    dmfp.compare("q-learning", Counted, out="out", **given)
    Counted.steps = 0
    dmfp.compare("q-learning", Counted, out="out", **given)
    assert Counted.steps == 500
    given |= {"env_kwargs": {"is_right": None}, "out": "noisy"}
    first = dmfp.compare("q-learning", Counted, **given).episodes
    longer = dmfp.compare("q-learning", Counted, **given | {"episodes": 160}).episodes
    assert longer.query("episode <= 150")["return"].tolist() == first["return"].tolist()


def test_a_change_to_our_own_code_counts_if_it_changes_what_is_played(monkeypatch):
    build = dmfp.experiments.runs.build_env
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", "Blackjack-v1", **SMALL, **rest),
        lambda: monkeypatch.setattr(
            "dmfp.experiments.runs.build_env",
            lambda settings: gym.wrappers.ClipReward(build(settings), 0, 1),
        ),
        "the first episodes",
    )


def test_a_comment_in_a_copy_of_our_core_is_no_change_and_a_statement_is():
    shutil.copytree(ROOT / "dmfp_core", "dmfp_core", ignore=shutil.ignore_patterns("__pycache__"))
    code = "import dmfp; dmfp.compare('q-learning', 'Blackjack-v1', seeds=1, episodes=2, workers=1,"

    def errors():
        line = [sys.executable, "-c", f"{code} out='out')"]
        return subprocess.run(line, capture_output=True, text=True).stderr

    dmfp.compare("q-learning", "Blackjack-v1", seeds=1, episodes=2, workers=1, out="out")
    edit("dmfp_core/task.py", "10_000", "10_000  # it's a 'comment'")
    assert "Error" not in errors()
    edit("dmfp_core/task.py", "= 2000", "= 2001")
    assert "a change to the code of dmfp" in errors()


def test_libraries_in_a_folder_of_any_name_are_not_the_users():
    Path("libraries/big-1.0.dist-info").mkdir(parents=True)
    Path("libraries/big.py").write_text("from toy_envs import Corridor\nclass Big(Corridor): ...")
    sys.path.insert(0, str(Path("libraries").absolute()))
    dmfp.train("ce", "big:Big", 1, out="run")
    sources = json.loads(Path("run/config.json").read_text())["fingerprint"]["source"]
    assert "toy_envs" in sources and "big" not in sources


def test_the_interpreter_gets_no_hook():
    code = """if True:
        import sys
        sys.addaudithook = None
        finders = list(sys.meta_path)
        import dmfp
        dmfp.compare("q-learning", "Blackjack-v1", seeds=1, episodes=1, workers=1)
        assert not [x for x in sys.meta_path if "dmfp" in repr(x) and x not in finders]
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_state_behind_an_argument_and_an_instance_that_copies_itself_by_its_arguments():
    own = cell(PAYS)
    source, rebuilt = own["Pays"](), own["Rebuilt"]()
    assert_never_mixed(
        lambda **rest: dmfp.compare(
            "ce", own["Pays"], env_kwargs={"pay": source.amount}, **SMALL, **rest
        ),
        lambda: setattr(source, "pay", 100),
        "argument pay",
    )
    shutil.rmtree("out")
    assert_never_mixed(
        lambda **rest: dmfp.compare("ce", rebuilt, **SMALL, **rest),
        lambda: setattr(rebuilt, "pay", 100),
        "attributes",
    )


def test_an_instance_may_hold_a_network_and_a_wrappers_setting_counts():
    torch = pytest.importorskip("torch")

    def compare(chance, seeds):
        env = gym.wrappers.StickyAction(Corridor(), chance)
        torch.manual_seed(0)
        env.unwrapped.network = torch.nn.Linear(2, 1)
        return dmfp.compare("ce", env, seeds=seeds, out="out", **SMALL)

    assert [len(compare(0.0, seeds).runs) for seeds in (1, 2)] == [1, 2]
    with pytest.raises(dmfp.InputError, match="attributes"):
        compare(1e-9, 3)


def test_an_interrupted_extension_leaves_the_last_results(monkeypatch):
    first = dmfp.compare("ce", RIVER, seeds=1, out="out", **SMALL)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(dmfp.TabularAgent, "observe", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dmfp.compare("ce", RIVER, seeds=1, episodes=99, workers=1, out="out")
    pd.testing.assert_frame_equal(dmfp.load_results("out").episodes, first.episodes)
    assert Path("out/summary.csv").exists()


def test_going_on_knowingly_marks_the_summary_and_keeps_the_rest(grid, capsys):
    line = """compare --env dmfp/GridWorld-v0 --env-kwargs '{"map_file": "map.txt"}' --workers 1"""
    line += " --episodes 3 --seeds 1 --out out --agents ce"
    assert command(line) == 0
    before = everything("out/ce/seed-0")
    edit("map.txt", "S..G", "S.G.")
    assert command(f"{line} psrl") == 2
    assert "--on-change redo, or go on knowingly with --on-change keep" in capsys.readouterr().err
    assert command(f"{line} psrl --on-change keep") == 0
    assert "* mixes runs" in capsys.readouterr().out
    assert [row["mixed"] for row in table("out/summary.csv")] == ["True", "True"]
    assert everything("out/ce/seed-0") == before
    with pytest.warns(UserWarning, match="differ in .*the file map.txt"):
        dmfp.load_results("out")
    current = everything("out/psrl/seed-0")
    assert command(f"{line} psrl --on-change redo") == 0
    assert [row["mixed"] for row in table("out/summary.csv")] == ["False", "False"]
    assert everything("out/psrl/seed-0") == current


def test_a_resumed_run_is_refused_redone_or_kept(grid):
    dmfp.train("ce", **grid, episodes=3, out="run")
    shutil.copytree("run", "kept")
    Path("run/.lock").unlink(missing_ok=True)
    before = everything("run")
    edit("map.txt", "S..G", "S.G.")
    with pytest.raises(dmfp.InputError, match=r"environment has changed .* the file map\.txt"):
        dmfp.train(resume="run", episodes=5)
    with pytest.warns(UserWarning, match="trained before a change to the file map.txt"):
        dmfp.evaluate("run", episodes=1)
    assert everything("run") == before
    dmfp.train(resume="run", episodes=5, on_change="redo")
    dmfp.train("ce", **grid, episodes=5, out="fresh")
    assert episodes("run") == episodes("fresh")

    old = episodes("kept")
    with pytest.warns(UserWarning, match="going on after a change"):
        assert np.isfinite(dmfp.train(resume="kept", episodes=5, on_change="keep").regret).all()
    assert episodes("kept").startswith(old)
    dmfp.train(resume="kept", episodes=6)
    (change,) = json.loads(Path("kept/config.json").read_text())["changes"]
    assert change["after_episode"] == 3


@pytest.mark.parametrize("fault", ["short", "metrics", "budget"])
def test_a_resume_refused_for_any_reason_changes_no_file(fault):
    dmfp.train("psrl", RIVER, 5, out="run")
    if fault == "short":
        Path("run/episodes.csv").write_text(episodes("run").partition("\n4,")[0] + "\n")
    if fault == "metrics":
        edit("run/metrics.csv", "\n2,", "\ntwo,")
    before = everything("run")
    assert command(f"train --resume run --episodes {2 if fault == 'budget' else 9}") == 2
    assert everything("run") == before


def test_another_version_of_ours(monkeypatch):
    dmfp.compare("ce", RIVER, seeds=1, out="out", **SMALL)
    monkeypatch.setattr(fingerprint, "version_of", lambda _: "9.0")
    with pytest.raises(dmfp.InputError, match="the version of dmfp"):
        dmfp.compare("ce", RIVER, seeds=2, out="out", **SMALL)


def test_a_drawn_task_is_checked_seed_by_seed():
    for seed in range(2):
        Path(f"{seed}.txt").write_text("S..G")

    def maze(seed):
        return dmfp.make_env("dmfp/GridWorld-v0", map_file=f"{seed}.txt", horizon=5 + seed)

    assert not dmfp.compare("ce", maze, task_seed="seed", seeds=2, out="out", **SMALL).failures
    edit("1.txt", "S..G", "S.G.")
    with pytest.raises(dmfp.InputError, match=r"1 of 2 runs .* table"):
        dmfp.compare("ce", maze, task_seed="seed", seeds=2, out="out", **SMALL)


def test_an_edit_in_the_middle_of_a_comparison_fails_the_later_runs(grid):
    class Meddling(dmfp.BonusAgent):
        def bonus(self, model):
            Path("map.txt").write_text("S.G.")
            return 0 * model.visits

    with pytest.warns(UserWarning, match="seed-1 failed: .* do not agree on .* table"):
        result = dmfp.compare(Meddling, **grid, seeds=2, **SMALL)
    assert result.runs.seed.tolist() == [0]


def test_a_task_that_differs_each_time_it_is_made_is_named_and_still_runs():
    def unseeded():
        return dmfp.from_arrays(
            np.ones((1, 2, 1)), np.random.default_rng().random((1, 2)), horizon=1
        )

    for seeds in (1, 2):
        with pytest.warns(UserWarning, match="another table each time"):
            assert len(dmfp.compare("ce", unseeded, seeds=seeds, out="out", **SMALL).runs) == seeds


def test_a_run_that_failed_at_once_needs_no_redo(mine):
    edit("mine.py", "WEIGHT /", "missing /")
    assert command("compare --agents mine:Mine --seeds 1 --episodes 2 --workers 1 --out out") == 1
    edit("mine.py", "missing /", "WEIGHT /")
    restart()
    assert command("compare --agents mine:Mine --seeds 1 --episodes 2 --workers 1 --out out") == 0


def test_the_first_releases_comparison_loads_and_says_what_it_cannot_know(monkeypatch):
    shutil.copytree(ROOT / "tests/data/format-1-comparison", "out")
    wanted = pd.read_csv("out/summary.csv")
    wanted = wanted.filter(regex="(?<!low)(?<!high)$")
    pd.testing.assert_frame_equal(dmfp.load_results("out").summary[list(wanted)], wanted)
    given = {"episodes": 6, "seeds": 3, "workers": 1, "out": "out"}
    with pytest.warns(UserWarning, match="2 runs in out have no fingerprint"):
        assert dmfp.compare("psrl", RIVER, **given).summary.mixed.item()
    assert dmfp.compare("psrl", RIVER, **given | {"episodes": 7}).summary.mixed.item()
    monkeypatch.setattr(fingerprint, "version_of", lambda _: "9.0")
    assert not dmfp.compare("psrl", RIVER, **given, on_change="redo").summary.mixed.item()
