import json
import os
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest
from commands import dmfp as command
from commands import scalars, start, wait_for_rows
from distributed import Client, LocalCluster
from notebook import AGENT, cell

import dmfp
from dmfp_core.errors import RunError
from dmfp_core.storage.checkpoints import read_checkpoint
from dmfp_core.user_code import import_user_module

OWN_CODE = """
import gymnasium as gym
from dmfp_core import BonusAgent
from dmfp_envs.tasks.river_swim import river_swim
from own_helper import WEIGHT

gym.register("Mine-v0", lambda size: river_swim(size))

class Mine(BonusAgent):
    def bonus(self, model):
        return WEIGHT / (1 + model.visits)
"""
WITNESS = """
import os, time, dmfp

class Witness(dmfp.Agent):
    def __init__(self, task, options, seed):
        super().__init__(task, options, seed)
        self.seed = seed

    def act(self, observation):
        if self.seed == 100:
            os._exit(1)
        began = time.time()
        time.sleep(0.25)
        with open(os.path.join(NOTES, str(self.seed)), "w") as file:
            print(os.getpid(), began, time.time(), file=file)
        return 0

    def observe(self, *transition):
        pass
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cluster"))  # its workers cannot see the user's files
        started = LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        )
    with started:
        yield started


def results_in(folder):
    """Every file, less the times in it."""
    found = {}
    for path in Path(folder).rglob("[!.]*"):
        name = path.relative_to(folder)
        if path.name == "checkpoint.npz":
            found[name] = read_checkpoint(path)
            found[name]["progress"] |= {"seconds": 0, "timed_episodes": 0}
        elif path.name == "summary.csv":
            found[name] = pd.read_csv(path).drop(columns="seconds_per_episode").to_csv()
        elif path.name.startswith("events"):
            found[name.parent] = scalars(path.parent)
        elif path.is_file():
            found[name] = path.read_bytes()
    return found


def test_the_command_and_the_function_give_the_same_files_on_any_workers(cluster):
    Path("code").mkdir()
    Path("code/own_code.py").write_text(OWN_CODE)
    Path("code/own_helper.py").write_text("WEIGHT = 1")
    agents, env = (
        [("beb", {"scale": [0.5, 2]}), "psrl", "code/own_code.py:Mine"],
        "own_code:Mine-v0",
    )
    line = f"compare --agents 'beb --scale 0.5 2' psrl {agents[2]} --env {env} --env-grid size=4"
    line += " --seeds 2 --episodes 20"
    assert command(f"{line} --workers 1 --out one") == 0
    given = {"env_grid": {"size": [4]}, "seeds": 2}
    dmfp.compare(agents, env, **given, episodes=20, workers=2, out="two")
    dmfp.compare(agents, env, **given, episodes=7, scheduler=cluster, out="dask")
    assert command(f"{line} --scheduler {cluster.scheduler_address} --out dask") == 0
    wanted = results_in("one")
    assert len(wanted) == 8 * 5 + 2 * 4 + 6
    np.testing.assert_equal(results_in("two"), wanted)
    np.testing.assert_equal(results_in("dask"), wanted)
    with Client(cluster, set_as_default=False) as client:
        assert not any(list(Path(x).rglob("episodes.csv")) for x in client.run(os.getcwd).values())

    Path("code/own_helper.py").write_text("WEIGHT = -50")  # the workers still hold the old one
    process = start(f"{line} --scheduler {cluster.scheduler_address} --out dask --on-change redo")
    assert "Making 8 of 8 runs" in process.communicate()[0]
    edited, first = (
        dmfp.load_results(x).summary.set_index("agent").regret for x in ("dask", "one")
    )
    assert edited["code-own_code.py-Mine"] != first["code-own_code.py-Mine"]
    del gym.registry["Mine-v0"]


def test_a_notebooks_classes_factories_and_ids_work_on_any_workers(cluster, monkeypatch):
    own = cell(AGENT)
    monkeypatch.setitem(
        gym.registry, "Here-v0", gym.envs.registration.EnvSpec("Here-v0", own["bandit"])
    )
    agents, envs = (own["Counting"], {"scale": [0.1, 3]}), [own["bandit"], "Here-v0"]
    given = {"task_seed": "seed", "seeds": 2, "episodes": 10, "wrapper": lambda env: env}
    one, *others = (
        dmfp.compare(agents, envs, **given, **where).episodes
        for where in ({"workers": 1}, {"workers": 2}, {"scheduler": cluster})
    )
    assert len(one) == 80
    for other in others:
        pd.testing.assert_frame_equal(other, one)


def witnessed(seeds, **where):
    """The results, and the process, start and end of each run."""
    notes = Path(f"notes-{len(list(Path().glob('notes-*')))}").absolute()
    notes.mkdir()
    own = cell(WITNESS, cell(AGENT) | {"NOTES": str(notes)})
    result = dmfp.compare(own["Witness"], own["bandit"], seeds=seeds, episodes=1, **where)
    return result, np.array([np.loadtxt(path) for path in notes.iterdir()])


def most_at_once(notes):
    return max(np.sum((notes[:, 1] <= t) & (t < notes[:, 2])) for t in notes[:, 1])


def test_workers_limits_a_cluster_and_nothing_runs_in_the_client(cluster):
    notes = witnessed(4, scheduler=cluster, workers=1)[1]
    assert (len(notes), most_at_once(notes)) == (4, 1)
    assert os.getpid() not in notes[:, 0]


def test_runs_in_the_threads_of_one_worker_lose_no_warning(cluster):
    Path("gate").mkdir()
    own = cell(WITNESS, cell(AGENT) | {"NOTES": str(Path("gate").absolute())})
    cell(
        """
        import warnings

        class Overlapping(Witness):
            def act(self, observation):  # the first to begin is the first to end
                is_second = bool(os.listdir(NOTES))
                open(os.path.join(NOTES, str(self.seed)), "w").close()
                for _ in range(1000):
                    time.sleep(0.01 * (len(os.listdir(NOTES)) < 2))
                time.sleep(0.3 * is_second)
                warnings.warn(f"seed {self.seed}")
                return 0
        """,
        own,
    )
    with pytest.warns(UserWarning) as caught:
        dmfp.compare(own["Overlapping"], own["bandit"], seeds=2, episodes=1, scheduler=cluster)
    assert {"seed 0", "seed 1"} <= {str(warning.message) for warning in caught}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_run_that_kills_its_worker_is_reported_and_the_others_finish(cluster, on_cluster):
    where = {"scheduler": cluster} if on_cluster else {"workers": 2}
    with pytest.warns(UserWarning, match="seed-100 failed: its process died"):
        result = witnessed([99, 100, 101], **where)[0]
    assert result.runs.seed.tolist() == [99, 101]
    assert [folder.name for folder in result.failures] == ["seed-100"]


def test_an_interrupted_call_frees_the_cluster(cluster, monkeypatch):
    own = cell(AGENT)

    def interrupted(*_):
        with Client(cluster, set_as_default=False) as client:
            while not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
                time.sleep(0.05)
        raise KeyboardInterrupt

    monkeypatch.setattr("dmfp.experiments.workers.wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dmfp.compare(own["Counting"], own["bandit"], seeds=2, episodes=10**8, scheduler=cluster)
    monkeypatch.setattr("dmfp.experiments.workers.wait", wait)
    assert len(witnessed(1, scheduler=cluster)[0].runs) == 1


def test_a_worker_does_not_run_without_what_was_assigned_here(cluster):
    Path("own_helper.py").write_text(
        "import dmfp\nSIZE = 3\ndef env(): return dmfp.make_env('dmfp/Chain-v0', size=SIZE)"
    )
    import_user_module("own_helper").SIZE = 4
    with (
        pytest.warns(UserWarning, match="do not agree on own_helper.SIZE"),
        pytest.raises(RunError),
    ):
        dmfp.compare("ce", "own_helper:env", seeds=1, episodes=1, scheduler=cluster)


def test_a_worker_with_another_copy_of_dmfp_says_so(cluster, monkeypatch):
    monkeypatch.setattr("dmfp.experiments.fingerprint.core_digest", lambda: "newer")
    with pytest.warns(UserWarning, match="on the code of dmfp"), pytest.raises(RunError):
        dmfp.compare("ce", "dmfp/Chain-v0", seeds=1, episodes=1, scheduler=cluster)


def test_a_cluster_that_starts_empty_is_waited_for_and_used_as_it_grows():
    Path("gate").mkdir()
    own = cell(WITNESS, cell(AGENT) | {"NOTES": str(Path("gate").absolute())})
    cell(
        """
        class Waiting(Witness):
            def act(self, observation):  # until a second process has begun a run
                open(os.path.join(NOTES, str(os.getpid())), "w").close()
                for _ in range(1200):
                    time.sleep(0.05 * (len(os.listdir(NOTES)) < 2))
                return 0
        """,
        own,
    )
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, **options) as empty, ThreadPoolExecutor() as thread:
        given = {"seeds": 8, "episodes": 1, "scheduler": empty.scheduler_address}
        call = thread.submit(dmfp.compare, own["Waiting"], own["bandit"], **given)
        empty.scale(1)
        while not (any(Path("gate").iterdir()) or call.done()):
            time.sleep(0.05)
        empty.scale(2)
        assert len(call.result().runs) == 8
    pids = [int(path.name) for path in Path("gate").iterdir()]
    assert len(pids) == 2
    assert os.getpid() not in pids


def test_local_workers_end_when_their_parent_is_killed():
    process = start("compare --agents ce --seeds 2 --episodes 100000000 --workers 2 --out out")
    for seed in range(2):
        wait_for_rows(f"out/ce/seed-{seed}", 1, process)
    children = psutil.Process(process.pid).children(recursive=True)
    assert len(children) >= 2
    process.kill()
    process.communicate(timeout=60)  # the pipe stays open for as long as any child lives
    assert json.loads(Path("out/comparison.json").read_text())["seeds"] == [0, 1]
