"""Logs with continuous columns, against closed forms and simulated values."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import dmfp
from dmfp_scripts.benchmarks.confounded import GAMMA, PROCESSES, log_of, true_value
from dmfp_scripts.main import main

pytestmark = pytest.mark.filterwarnings("error::dmfp.SupportWarning")


def treated(n=4000, sharpness=2.0):
    """Treating adds x to the reward. Those with a high x, who earn more anyway, get it more."""
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=n), rng.choice(["north", "south"], n)
    treat = rng.random(n) < 0.5 + 0.45 * np.tanh(sharpness * x)
    reward = 2 * x + treat * x + (site == "north") + rng.normal(size=n)
    columns = {"x": x, "site": site, "action": np.where(treat, "treat", "wait"), "reward": reward}
    return pd.DataFrame(columns).assign(terminated=True)


def holds(value, truth, width):
    low, high = value.interval(0.99)
    return low < truth < high < low + width


@pytest.fixture(scope="module")
def model():
    return dmfp.fit(treated(), state=["x", "site"])


def test_confounding_by_a_measurement_is_corrected(model):
    treat, wait = model.value("treat"), model.value(lambda state: "wait")
    assert holds(treat, 0.5, 0.8) and holds(wait, 0.5, 0.5) and holds(treat - wait, 0, 0.8)
    assert model.value().mean == pytest.approx(treated().reward.mean(), abs=0.02)
    forms = (lambda s: s[0], lambda s: s.x, lambda s: s["x"])
    above = [model.value(lambda s, x=x: "treat" if x(s) > 0 else "wait") for x in forms]
    assert len({x.mean for x in above}) == 1 and holds(above[0], 0.5 + (2 * np.pi) ** -0.5, 0.3)
    assert holds(model.value("treat", start=(1.0, "north")), 4, 1.5)


def test_the_advice_is_a_few_rules_that_apply_to_new_rows(model):
    advice, new = model.recommend(), pd.DataFrame({"Site": "south", "x": [-1.5, 0.8]}, [7, 9])
    assert advice.policy(new).to_dict() == {7: "wait", 9: "treat"}
    assert advice.policy((0.8, "north")) == advice.policy({"x": 0.8, "site": "west"}) == "treat"
    assert len(advice.policy.actions) <= 3 and holds(advice.value, 0.5 + 0.399, 0.3)
    assert model.value(advice.policy).mean == advice.value.mean
    assert model.value(lambda state: advice.policy(state)).mean == advice.value.mean
    chosen, log = advice.table[advice.table.recommended], treated()
    for rule, action, support in chosen[["rule", "action", "support"]].to_numpy():
        rows = log.query(rule)
        assert set(advice.policy(rows)) == {action} and (rows.action == action).sum() == support


def test_a_process_of_many_steps():
    process = PROCESSES["machines"]
    log = log_of(process, 6000, np.random.default_rng(0))
    model = dmfp.fit(log, GAMMA, state=["wear", "heat", "hum"])
    assert holds(model.value(process.given), true_value(process, process.given, 4000), 10)
    advice = model.recommend()
    truth = true_value(process, lambda s: advice.policy(pd.DataFrame(s)), 4000)
    assert holds(advice.value, truth, 10) and truth > true_value(process, None, 4000) + 12


def test_what_the_log_never_does_is_named_and_not_advised():
    log = treated().query("x > 0 or action == 'wait'")
    model = dmfp.fit(log, state="x", ignore="site")
    with pytest.warns(dmfp.SupportWarning, match="action 'treat' in state 'x "):
        assert model.value("treat").std > 5 * model.value().std
    assert not model.support("treat").supported.iloc[0] and model.recommend().policy(-1) == "wait"


def test_a_policy_that_strays_beyond_the_logs_states_gets_a_warning_and_a_wide_interval():
    """Always pushing left earns 7.6. The log has arrays in one column, as a plain loop writes."""
    env, rng, rows = gym.make("CartPole-v1"), np.random.default_rng(0), []
    state = env.reset(seed=0)[0]
    for action in rng.integers(2, size=8000):
        after, reward, ended, _, _ = env.step(action)
        rows.append((state, action, reward, after, ended, ended))
        state = env.reset()[0] if ended else after
    names = "state action reward next_state terminated done"
    model = dmfp.fit(pd.DataFrame(rows, columns=names.split()))
    with pytest.warns(dmfp.SupportWarning, match="leaves what the log supports"):
        assert holds(model.value(0), 7.6, 19.1)


def test_drift_over_the_episodes_is_a_confounder():
    rng, time = np.random.default_rng(0), np.arange(2000)
    log = pd.DataFrame({"episode": time, "action": rng.random(2000) < time / 2000})
    with pytest.raises(dmfp.InputError, match="'episode' predicts both"):
        dmfp.fit(log.assign(reward=rng.normal(time / 2000)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.belief, "continuous states have no"),
        (lambda model: model.value({(0, "north"): "wait"}), "a function of the state"),
        (lambda model: model.value(lambda state: "run"), "'run', which the log never does"),
        (lambda model: model.value(start=(40, "north")), "x beyond"),
        (lambda model: dmfp.fit(treated(50), state="x"), "100 rows"),
        (lambda model: dmfp.fit(treated(), state="site", action="x"), "actions look continuous"),
    ],
)
def test_bad_requests_are_named(model, call, message):
    with pytest.raises(dmfp.InputError, match=message):
        call(model)


def test_fractions_that_recur_make_a_table():
    log = treated(1000).round({"x": 1})
    assert len(dmfp.fit(log, state="x", continuous=False).states) > 40
    assert len(dmfp.fit(log.round({"x": 0}), state="x").states) < 10


@pytest.mark.parametrize("state", ["site", "noise", ""])
def test_a_confounder_outside_the_state_is_refused_until_it_is_ruled_out(state):
    log = treated().assign(noise=np.random.default_rng(1).normal(size=4000))
    with pytest.raises(dmfp.InputError, match=r"'x' predicts both.*`ignore='x'`"):
        dmfp.fit(log, state=state)
    assert dmfp.fit(log, state=state, ignore="x").value("treat").mean > 2


def test_a_confounder_is_found_where_its_effects_cancel():
    rng = np.random.default_rng(0)
    taste = rng.integers(2, size=2000)
    action = np.where(rng.random(2000) < 0.8, taste, 1 - taste)
    with pytest.raises(dmfp.InputError, match="'taste' predicts both"):
        dmfp.fit(pd.DataFrame({"taste": taste, "action": action, "reward": action == taste}))


def test_columns_that_confound_nothing_are_left_alone(model):
    log, rng = treated(), np.random.default_rng(1)
    log = log.assign(
        proxy=log.x + rng.normal(size=len(log)),
        bucket=log.x.round(),
        chance=0.5 + 0.45 * np.tanh(2 * log.x),
        label=log.action.str.upper(),
        name=[f"row {i}" for i in log.index],
    )
    assert dmfp.fit(log, state=["x", "site"]).value().mean == model.value().mean


def test_the_command_prints_and_writes_the_rules(here, capsys):
    treated(1500).to_csv("trial.csv", sep=";", decimal=",", index=False)
    assert main(["fit", "trial.csv", "--state", "x", "site"]) == 0
    rules = pd.read_csv("fits/trial/policy.csv")
    assert set(rules.action) == {"wait", "treat"} and rules.rule[0] in capsys.readouterr().out
