"""Values and advice from logs, against closed forms, the Bayesian bootstrap and true values."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

import dmfp
from dmfp_scripts.benchmarks.families import FAMILIES
from dmfp_scripts.benchmarks.simulated import as_table, simulate
from dmfp_scripts.main import main

pytestmark = pytest.mark.filterwarnings("error::dmfp.SupportWarning")


def bandit(**rewards):
    """One decision an episode; each keyword is an action."""
    rows = [("start", action, r) for action, paid in rewards.items() for r in paid]
    log = pd.DataFrame(rows, columns=["state", "action", "reward"])
    return log.assign(episode=log.index, terminated=True)


def noisy(mean, n, seed=0):
    """With exactly this average, and a deviation of 1."""
    z = np.random.default_rng(seed).normal(size=n)
    return mean + (z - z.mean()) / z.std(ddof=1)


def inventory(seed=0, episodes=300):
    rng = np.random.default_rng(seed)
    mdp = FAMILIES["inventory"](rng).mdp
    logged = np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)
    return mdp, logged, simulate(mdp, logged, episodes, 20, rng)


def test_a_bandit_has_the_textbook_intervals():
    model = dmfp.fit(bandit(a=noisy(1, 400), b=noisy(3, 100)))
    a, b = (model.value({"start": x}) for x in "ab")
    assert (a.mean, b.mean) == pytest.approx((1, 3))
    assert a.interval(0.9) == pytest.approx((1 - 1.645 / 20, 1 + 1.645 / 20), abs=1e-3)
    assert (b - a).std == pytest.approx((1 / 400 + 1 / 100) ** 0.5, rel=0.03)
    mixed = model.value({"start": {"a": 0.5, "b": 0.5}})
    assert (mixed.mean, (mixed - a).std) == pytest.approx((2, (b - a).std / 2))
    assert (a - a).std == pytest.approx(0, abs=1e-7) and (b - a).probability_above(
        2
    ) == pytest.approx(0.5)
    rewards = model.log.reward
    assert model.value().mean == pytest.approx(rewards.mean())
    assert model.value().std == pytest.approx(rewards.std() / 500**0.5, rel=0.02)
    assert model.logged_policy == {"start": {"a": 0.8, "b": 0.2}}


def test_values_and_their_difference_agree_with_the_bayesian_bootstrap():
    mdp, _, log = inventory()
    n, rng = mdp.n_states, np.random.default_rng(1)
    policies = np.where(np.arange(n) < 4, 2, 0), np.where(np.arange(n) < 3, 2, 0)
    s, a, r, t = (log[x].to_numpy() for x in ("state", "action", "reward", "next_state"))

    def value(policy, weight):
        w = weight * (a == policy[s])
        w /= np.bincount(s, w)[s]
        chain = np.bincount(s * n + t, w, n * n).reshape(n, n)
        return np.linalg.solve(np.eye(n) - 0.9 * chain, np.bincount(s, w * r))[0]

    weights = rng.exponential(size=(600, len(log)))
    draws = np.array([[value(policy, w) for policy in policies] for w in weights]).T
    model = dmfp.fit(log, 0.9)
    first, second = (model.value(dict(enumerate(policy))) for policy in policies)
    for found, drawn in zip(
        (first, second, first - second), (*draws, draws[0] - draws[1]), strict=True
    ):
        assert found.mean == pytest.approx(drawn.mean(), abs=0.2 * drawn.std())
        assert found.std == pytest.approx(drawn.std(), rel=0.12)


def test_episodes_need_no_discount_and_a_start_can_be_named():
    rows = [(e, s, "go", 1.0, s == 2) for e in range(200) for s in range(e % 2, 3)]
    log = pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "terminated"])
    model = dmfp.fit(log, 1)
    assert model.value().mean == pytest.approx(2.5, abs=1e-4)
    assert model.value().std == pytest.approx(0.5 / 200**0.5, rel=0.02)
    assert model.value(start=0).interval() == pytest.approx((3, 3), abs=0.02)
    assert model.value(start={1: 0.5, 2: 0.5}).mean == pytest.approx(1.5, abs=1e-4)
    assert dmfp.q_posterior(model.belief, 1.0).mean[:, 0] == pytest.approx([3, 2, 1], abs=0.01)


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1e6]))
def test_names_and_the_unit_of_rewards_change_nothing(seed, unit):
    _, _, log = inventory(seed, 60)
    other = log.assign(reward=log.reward * unit, action="order " + log.action.astype(str))
    other[["state", "next_state"]] = "stock " + log[["state", "next_state"]].astype(str)
    one, two = (dmfp.fit(x).recommend() for x in (log, other))
    assert {f"stock {s}": f"order {a}" for s, a in one.policy.items()} == two.policy
    assert np.divide(two.gain.interval(), unit) == pytest.approx(one.gain.interval(), rel=1e-3)


def test_advice_gains_and_says_by_how_much():
    mdp, logged, log = inventory()
    advice = dmfp.fit(log).recommend()
    truth, usual = (mdp.evaluate(x, None, 0.95) for x in (as_table(advice.policy, logged), logged))
    assert truth - usual > 0.9 * (mdp.optimal_value(None, 0.95) - usual)
    low, high = advice.gain.interval(0.99)
    assert 0 < low < truth - usual < high
    best = advice.table.groupby("state")["probability_best"].sum()
    assert best.to_numpy() == pytest.approx(1)
    assert advice.table["support"].sum() == len(log)


def test_choosing_among_equal_actions_gains_nothing():
    warnings.filterwarnings("ignore", "the policy leaves what the log supports")
    rng, chosen, honest, edited = np.random.default_rng(0), [], [], []
    for _ in range(12):
        columns = {"state": rng.integers(30, size=3000), "action": rng.integers(8, size=3000)}
        log = pd.DataFrame(columns).assign(reward=rng.normal(size=3000), terminated=True)
        model = dmfp.fit(log)
        honest.append((advice := model.recommend(0)).value.mean)
        chosen.append(dmfp.fit(log).value(advice.policy).mean)  # a model that did not choose it
        assert model.value(advice.policy).interval() == advice.value.interval()
        advice.policy[0] = (advice.policy[0] + 1) % 8
        edited.append(model.value(advice.policy).mean)
        assert edited[-1] != honest[-1]
    assert np.mean(chosen) > 0.3 and abs(np.mean(honest)) < 0.05 and abs(np.mean(edited)) < 0.05
    from_one = model.value(model.recommend(0).policy, start=3)
    assert from_one.mean == model.recommend(0, start=3).value.mean


def noise(seed, clear=0):
    """Every action is worth 0, except the first in the first `clear` of the 40 states."""
    rng = np.random.default_rng(seed)
    state, action = rng.integers(40, size=1500), rng.integers(4, size=1500)
    reward = rng.normal(size=1500) + 2 * ((state < clear) & (action == 0))
    return pd.DataFrame({"state": state, "action": action, "reward": reward, "terminated": True})


def test_a_policy_is_corrected_for_as_much_of_the_advices_luck_as_it_keeps():
    warnings.filterwarnings("ignore", "the policy leaves what the log supports")
    edited, shifts = [], []
    for seed in range(8):
        model = dmfp.fit(noise(seed))
        logged, advice = model.value(model.logged_policy), model.recommend(0).policy
        assert model.value(model.logged_policy).interval() == logged.interval()
        changed = ({s: (a + (s < n)) % 4 for s, a in advice.items()} for n in (3, 10, 20))
        edited.append([model.value(x).mean for x in changed])
        model = dmfp.fit(noise(seed, clear=30))
        unrelated = model.value(0).mean  # it shares the clear choices of the advice
        model.recommend(0)
        shifts.append(model.value(0).mean - unrelated)
    assert np.abs(np.mean(edited, axis=0)).max() < 0.06 and abs(np.mean(shifts)) < 0.02


def test_each_advice_keeps_its_own_value():
    warnings.filterwarnings("ignore", "the policy leaves what the log supports")
    model = dmfp.fit(noise(0))
    first, second = (model.recommend(0, seed=seed) for seed in (0, 1))
    values = [model.value(x).mean for x in (first.policy, dict(first.policy), second.policy)]
    assert values == [first.value.mean, first.value.mean, second.value.mean]
    assert first.value.mean != second.value.mean


def test_caution_and_nearness_lead_back_to_what_is_known():
    model = dmfp.fit(
        bandit(usual=noisy(1, 900), fair=noisy(1.3, 200), rare=noisy(2, 3), bad=noisy(-3, 50))
    )

    def action(*settings):
        return model.recommend(*settings).policy["start"]

    assert [action(0), action(3), action(0, 0.1), action(0, 1)] == ["rare", "fair", "fair", "usual"]


def test_a_poorly_known_state_is_avoided_from_afar():
    first = [("door", "known", 0.0, "hall", False)] * 300 + [
        ("door", "new", 0.0, "attic", False)
    ] * 300
    last = [("hall", "rest", r, None, True) for r in noisy(1, 300)]
    last += [("attic", "rest", r, None, True) for r in noisy(1.5, 4)]
    log = pd.DataFrame(
        first + last, columns=["state", "action", "reward", "next_state", "terminated"]
    )
    model = dmfp.fit(log, 1)
    assert [model.recommend(x).policy["door"] for x in (0, 3)] == ["new", "known"]


def test_a_log_that_leaves_no_choice_promises_no_gain():
    mdp, _, _ = inventory()
    habit = np.eye(mdp.n_actions)[np.where(np.arange(mdp.n_states) < 4, 2, 0)]
    model = dmfp.fit(simulate(mdp, habit, 1, 365, np.random.default_rng(0)))
    gain = model.recommend().gain
    assert (gain.mean, gain.std, gain.probability_above(0)) == (0, 0, 0)


def test_a_choice_beyond_doubt_is_worth_its_average():
    model = dmfp.fit(bandit(a=noisy(0, 30), b=noisy(10, 30)))
    value = model.recommend().value
    assert (value.mean, value.std) == pytest.approx((10, model.value({"start": "b"}).std))


def test_a_table_has_a_row_for_each_state_and_a_blank_leaves_one_out():
    side = bandit(a=[3] * 5, b=[7] * 5).assign(state="side")
    log = pd.concat([bandit(a=[0] * 10, b=[1] * 10), side, side]).drop(columns="episode")
    model = dmfp.fit(log)
    table = pd.DataFrame({"a": [1, 0.5], "b": [0, 0.5]}, index=["start", "side"])
    assert model.value(table).mean == pytest.approx(2.5)
    for blank in (None, np.nan):
        with pytest.warns(dmfp.SupportWarning, match="does not name, such as 'side'"):
            assert model.value({"start": "a", "side": blank}).mean == pytest.approx(2.5)


def test_one_long_episode_is_cross_fitted_in_stretches():
    mdp, logged, _ = inventory()
    advice = dmfp.fit(simulate(mdp, logged, 1, 4000, np.random.default_rng(0))).recommend()
    low, high = advice.value.interval(0.99)
    assert low < mdp.evaluate(as_table(advice.policy, logged), None, 0.95) < high < 1.5 * low


def test_leaving_the_support_is_named_and_widens_the_interval():
    log = pd.concat(
        [bandit(a=noisy(1, 200), b=noisy(3, 200)), bandit(a=noisy(1, 200)).assign(state="side")]
    )
    model = dmfp.fit(log.drop(columns="episode"))
    inside = model.value({"start": "b", "side": "a", "elsewhere": "z"})
    with pytest.warns(
        dmfp.SupportWarning, match=r"33% .* action 'b' in state 'side' \(support 0\)"
    ):
        outside = model.value(lambda state: "b")
    assert outside.std > 3 * inside.std
    assert model.support(lambda state: "b").iloc[0].tolist() == [
        "side",
        "b",
        0,
        pytest.approx(1 / 3),
        False,
    ]
    with pytest.warns(dmfp.SupportWarning, match="an action not in the log in state 'start'"):
        model.value({"start": "c", "side": "a"})
    with pytest.warns(dmfp.SupportWarning, match="does not name, such as 'side'"):
        assert model.value({"Start": "B"}).mean == inside.mean


def test_actions_that_do_not_exist_are_neither_valued_nor_listed():
    log = pd.concat([bandit(a=[1, 2] * 3, b=[3, 4]), bandit(a=[0, 1]).assign(state="side")])
    model = dmfp.fit(log.drop(columns="episode"), allowed={"side": ["a"]})
    with pytest.raises(dmfp.InputError, match="'b' does not exist in state 'side'"):
        model.value({"side": "b"})
    table = model.recommend().table
    assert table[table.state == "side"]["probability_best"].tolist() == [1]
    assert dmfp.q_posterior(model.belief, 0.9).mean[model.states.index("side"), 1] == -np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.value([0]), "a policy is"),
        (lambda model: model.value({"stop": "a"}), "names no state"),
        (lambda model: model.value({"start": {"a": 0.7}}), "sum to 1"),
        (lambda model: model.value({"start": [0.5, 0.5]}), "one name"),
        (lambda model: model.value(start="stop"), "no state of the log"),
        (lambda model: model.value().interval(90), "level"),
        (lambda model: model.value() - dmfp.fit(model.log).value(), "same model"),
        (lambda model: model.recommend(-1), "caution"),
        (lambda model: model.recommend(near=2), "near"),
        (lambda model: dmfp.fit(model.log, 95), "gamma"),
        (lambda model: dmfp.fit(inventory(0, 2)[2], 1), "no episode of the log terminates"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(dmfp.InputError, match=message):
        call(dmfp.fit(bandit(a=[1, 2] * 5)))


def test_logs_that_say_next_to_nothing():
    with pytest.warns(dmfp.SupportWarning, match=r"too few rows \(1\)"):
        advice = dmfp.fit(bandit(a=[2.0])).recommend()
    assert (advice.policy, advice.value.mean) == ({"start": "a"}, pytest.approx(2))
    rare_end = bandit(a=[-1] * 200).assign(episode=0, terminated=np.arange(200) == 199)
    assert dmfp.fit(rare_end, 0.9).value().mean == pytest.approx(-1 / (1 - 0.9 * 199 / 200))
    with pytest.warns(dmfp.SupportWarning, match=r"steps of an episode \(200\).* lower `gamma`"):
        dmfp.fit(rare_end, 1).value()
    for alike in (bandit(a=[0, 0]), rare_end.assign(terminated=False)):
        with pytest.raises(dmfp.InputError, match="every reward in the log is"):
            dmfp.fit(alike)
    belief = dmfp.fit(bandit(a=[0, 0]), reward_range=(0, 1)).belief
    assert 0 < dmfp.q_posterior(belief, 0.9).interval()[1].item() <= 10


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_a_tiny_log_keeps_to_what_its_rewards_allow(seed):
    rng = np.random.default_rng(seed)
    s, reward = rng.integers(5, size=11), rng.permutation(10) % 2
    log = {"state": s[:-1], "action": rng.integers(2, size=10), "next_state": s[1:]}
    with pytest.warns(dmfp.SupportWarning, match="too few rows"):
        value = dmfp.fit(pd.DataFrame(log).assign(reward=reward), 0.99).recommend().value
    assert 0 <= value.mean <= 100 and value.interval() == pytest.approx((0, 100))


def test_last_rows_without_an_outcome_do_not_overstate_the_endings():
    """Each step pays 1 and ends with chance 1/2, and the record stops after two."""
    lengths = [(1, True)] * 200 + [(2, True), (2, False)] * 100
    rows = [
        (e, 0, 0, 1, end and t == n - 1) for e, (n, end) in enumerate(lengths) for t in range(n)
    ]
    log = pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "terminated"])
    assert dmfp.fit(log, 1).value().mean == pytest.approx(2, abs=0.01)


def test_a_policy_reads_a_state_by_its_columns_names():
    log = bandit(a=[0] * 20, b=[1] * 20).assign(count=2, index=3)
    model = dmfp.fit(log, state=["count", "index"], ignore="episode")
    assert model.value(lambda s: "b" if s.count + s.index == 5 else "a").mean == pytest.approx(1)


def test_a_log_needs_no_state():
    log = bandit(a=noisy(1, 400), b=noisy(3, 100))
    for stateless in (log[["action", "reward"]], log.drop(columns="state")):
        model = dmfp.fit(stateless)
        values = [model.value(x).mean for x in ("b", {"a": 0.5, "b": 0.5}, lambda state: "a")]
        assert values == pytest.approx([3, 2, 1]) and model.recommend().policy == {(): "b"}
    with pytest.raises(dmfp.InputError, match="no column 'state'"):
        dmfp.fit(log.rename(columns={"state": "kind"}).assign(terminated=False))


def test_the_command_writes_the_policy_and_a_figure(here, capsys):
    log = bandit(**{"=1+1": noisy(2, 50), "wait": noisy(1, 50)}).rename(
        columns={"state": "Machine"}
    )
    log.assign(shift=1).to_csv("Plant log.csv", sep=";", decimal=",", index=False)
    assert main(["fit", "Plant log.csv", "--state", "machine", "shift", "--level", "0.8"]) == 0
    assert "100 rows" in capsys.readouterr().out
    out = here / "fits" / "Plant log"
    (row,) = pd.read_csv(out / "policy.csv").to_numpy().tolist()
    assert row == ["start", 1, "'=1+1", 50, 0.5, pytest.approx(1, abs=1e-3)]
    values = pd.read_csv(out / "values.csv", index_col="value")
    assert values["mean"].tolist() == pytest.approx([1.5, 2, 0.5], abs=0.02)
    assert len(pd.read_csv(out / "actions.csv")) == 2
    assert imread(out / "values.png")[..., :3].std() > 0.05


def test_each_log_gets_a_folder_of_its_own(here):
    for name in ("sales.2024.csv", "sales.2025.csv.gz"):
        bandit(a=[1, 2] * 5).to_csv(name)
        assert main(["fit", name]) == 0
    bandit(b=[1, 2] * 5).to_csv("sales.2024.txt")
    assert main(["fit", "sales.2024.txt"]) == main(["fit", "./sales.2024.csv"]) == 0
    assert main(["fit", "sales.2024.txt", "--out", "fits/sales.2024"]) == 2
    advised = {x.parent.name: pd.read_csv(x).action[0] for x in here.glob("fits/*/policy.csv")}
    assert advised == {"sales.2024": "a", "sales.2025": "a", "sales.2024-2": "b"}


def test_the_command_never_overwrites_its_log(here, capsys):
    bandit(a=[1, 2]).to_csv("actions.csv")
    assert main(["fit", "actions.csv", "--out", "."]) == 2
    assert "--out" in capsys.readouterr().err and len(pd.read_csv("actions.csv")) == 2


def test_advice_replaces_earlier_advice_and_no_file_of_the_users(here):
    (here / "policy.csv").write_text("mine")
    for action in "ab":
        with pytest.warns(UserWarning, match="policy.csv is not as dmfp wrote it"):
            paths = dmfp.fit(bandit(**{action: [1, 2] * 5})).recommend().save(here)
        assert [x.name for x in paths[:2]] == ["policy.dmfp-newer.csv", "actions.csv"]
        assert [pd.read_csv(x).action[0] for x in paths[:2]] == [action, action]
    assert (here / "policy.csv").read_text() == "mine"


@pytest.mark.filterwarnings("ignore:.* is not as dmfp wrote it")
def test_edited_advice_is_never_lost(here, monkeypatch):
    monkeypatch.setattr("dmfp.report.values.plot_values", lambda _, path: path.touch())
    bandit(a=[1, 2] * 5).to_csv("log.csv", index=False)
    line = ["fit", "log.csv", "--out", "."]
    assert main(line) == 0
    (here / ".written-by-fit.json").unlink()  # as in the folder of an earlier release
    files = here / "policy.csv", here / "policy.dmfp-newer.csv"
    for file, status in zip(files, (0, 2), strict=True):
        file.write_text("mine")
        assert main(line) == status
    assert [x.read_text() for x in files] == ["mine", "mine"]
    files[0].unlink()
    with pytest.raises(dmfp.InputError, match=r"policy\.dmfp-newer\.csv is not as dmfp wrote it"):
        dmfp.fit("log.csv").recommend().save(here)


def test_the_benchmark_judges_every_family(capsys, here):
    assert main(["benchmark", "logs", "--logs", "1"]) == 0
    totals = [line.split("|") for line in capsys.readouterr().out.splitlines() if "| all " in line]
    assert len(totals) == 2 and all(int(row[3].partition("%")[0]) >= 60 for row in totals)
