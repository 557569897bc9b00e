"""Runs in the threads of one process, as on a worker of Dask."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import A2C
from torch import nn

import dmfp
from dmfp_agents.deep.building import repeatable_convolutions
from dmfp_core.storage.checkpoints import read_checkpoint

pytestmark = pytest.mark.usefixtures("here")


class Pause(nn.Module):
    """Gives the other threads their chance."""

    def forward(self, x):
        time.sleep(0.0005)
        return x


def encoder(space):
    time.sleep(0.01)
    return nn.Sequential(nn.Linear(4, 8), Pause(), nn.Dropout(0.5))


def test_each_run_learns_what_it_does_alone():
    small = {"batch_size": 4, "warmup_steps": 4, "shared_layers": (8,)}
    dropping = "boot-dqn", small | {"encoder": encoder}
    theirs = dmfp.from_sb3(A2C, policy_kwargs={"net_arch": [8]})
    given = {"env": "CartPole-v1", "horizon": 8, "episodes": 4, "eval_every": 1, "eval_episodes": 1}

    def learned(folder, seed, agent):
        dmfp.train(agent, seed=seed, out=f"{folder}/{seed}", progress=False, **given)
        return read_checkpoint(Path(f"{folder}/{seed}/checkpoint.npz"))["state"]

    runs = range(4), [dropping, dropping, ("dqn", small), theirs]
    alone, before = list(map(partial(learned, "alone"), *runs)), torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(partial(learned, "together"), *runs)), alone)
    assert torch.equal(torch.get_rng_state(), before)


def test_cudnn_stays_deterministic_until_the_last_run_is_done():
    first, second = (repeatable_convolutions(torch.device("cuda")) for _ in range(2))
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert torch.backends.cudnn.deterministic
    assert not torch.backends.cudnn.deterministic


OVERLAPPING_FITS = """
import threading
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from dmfp_core.neighbours.anchored import one_thread

def counts():
    return [x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"]

def second():
    with one_thread():
        entered.set()
        left.wait(30)
        return counts()

before, entered, left = counts(), threading.Event(), threading.Event()
with one_thread():
    seen = ThreadPoolExecutor().submit(second)
    entered.wait(0.05)  # it may have to wait for its turn
left.set()
assert set(seen.result()) <= {1} and counts() == before
"""


def test_blas_keeps_one_thread_until_the_last_fit_is_done(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", OVERLAPPING_FITS], check=True, timeout=60)
