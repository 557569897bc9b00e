"""Columns under other names, and the rows of vector environments."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import dmfp
from dmfp.logs.reading import read_log


def walks(random_starts=False):
    """Up or down a ladder, until its top or for eight steps."""
    rng, rows = np.random.default_rng(0), []
    for episode in range(300):
        state = int(rng.integers(3)) * random_starts
        for step in range(8):
            action = int(rng.random() < 0.75)
            after = max(state + 2 * action - 1, 0)
            rows.append((episode, step, state, action, after == 5, after, after == 5, step == 7))
            if (state := after) == 5:
                break
    names = "episode step state action reward next_state terminated truncated"
    return pd.DataFrame(rows, columns=names.split()).astype({"reward": float})


@pytest.mark.parametrize("random_starts", [False, True])
@pytest.mark.parametrize(
    ("role", "kept"),
    [
        ("next_state", []),
        ("next_state", ["episode", "terminated"]),
        ("terminated", []),
        ("terminated", ["episode"]),
        ("episode", ["terminated"]),
        ("step", ["terminated"]),
    ],
)
def test_an_unused_column_that_behaves_like_a_missing_role_is_named(role, kept, random_starts):
    log = walks(random_starts)[["state", "action", "reward", role, *kept]]
    with pytest.raises(dmfp.InputError, match=f"`{role}='zq'`"):
        read_log(log.rename(columns={role: "zq"}))


def test_episodes_that_take_turns_under_an_unused_name_are_named():
    log = walks().sort_values("step", kind="stable").rename(columns={"episode": "who"})
    with pytest.raises(dmfp.InputError, match="`episode='who'`"):
        read_log(log[["who", "state", "action", "reward", "terminated"]])


@pytest.mark.parametrize("kept", [["episode", "terminated"], ["terminated", "truncated"], []])
def test_other_unused_columns_change_nothing(kept):
    log, rng = walks()[["state", "action", "reward", *kept]], np.random.default_rng(1)
    busy = log.assign(
        weekday=rng.integers(5, size=len(log)),
        copy=log.state,
        previous=log.state.shift(),
        high=log.state > 2,
        low=log.state == 0,
        rises=log.action == 1,
        coin=rng.random(len(log)) < 0.1,
        row=log.index,
    )
    np.testing.assert_array_equal(read_log(busy).next_state, read_log(log).next_state)


def vector_log(copies, mode):
    lake = {"is_slippery": False, "desc": ["SFF", "FFF", "FHG"], "max_episode_steps": 12}
    envs = gym.make_vec("FrozenLake-v1", copies, "sync", {"autoreset_mode": mode}, **lake)
    rng, steps, state = np.random.default_rng(0), [], envs.reset(seed=0)[0]
    for _ in range(2400 // copies):
        action = rng.integers(4, size=copies)
        after, reward, terminated, truncated, _ = envs.step(action)
        steps.append(np.column_stack([state, action, reward, after, terminated, truncated]))
        state = after
    names = "state action reward next_state terminated truncated"
    return pd.DataFrame(np.vstack(steps), columns=names.split())


@pytest.mark.parametrize(
    ("copies", "mode", "lacking"),
    [(1, "next", []), (4, "next", []), (1, "next", ["next_state"]), (3, "same", [])],
)
def test_the_resets_of_a_vector_environment_are_refused_or_left_out(copies, mode, lacking):
    log = vector_log(copies, f"{mode.title()}Step").drop(columns=lacking)
    with pytest.raises(dmfp.InputError, match=r"row \d+ .*reset"):
        dmfp.fit(log)
    value = dmfp.fit(log, 0.9, autoreset=f"{mode}-step").recommend().value
    assert value.mean == pytest.approx(0.9**3, abs=0.01)
