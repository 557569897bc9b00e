"""The learned prior, against sums over the rows of a log and against Monte Carlo."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmfp import Belief, InputError, q_posterior, train
from dmfp_core.belief.evidence import END

N, A = 4, 3


def random_rows(seed, size=60):
    """(state, action, reward, outcome), with rewards that depend on the outcome."""
    rng = np.random.default_rng(seed)
    outcome = rng.integers(-1, N, size)
    reward = 100 + outcome + rng.integers(3, size=size) * (outcome < 1)
    return rng.integers(N, size=size), rng.integers(A, size=size) ** 2 % A, reward * 1.0, outcome


def belief_of(rows, n=N, k=A):
    belief = Belief(n, k)
    for state in range(n):
        belief.experience.admit(state)
    for s, a, r, t in zip(*(x.tolist() for x in rows), strict=True):
        belief.add(s, a, r, None if t == END else t, 0)
    return belief


def atoms(rows, mass, s, a):
    """A pair's posterior mean law as (probability, reward, outcome), written out row by row."""
    state, action, reward, outcome = rows
    c, n = mass[s], np.bincount(action[state == s], minlength=A)
    say = n * (c + 1) / (n + c)
    lent = c / (n[a] + c) / (say.sum() + 1)
    weight = (state == s) * ((action == a) / (n[a] + c) + lent * (c + 1) / (n[action] + c))
    ends = outcome == END
    own = np.column_stack([weight + ends * lent / len(state), reward, outcome])
    base = [(lent / len(state) / N, r, t) for r in reward[~ends] for t in range(N)]
    return np.vstack([own, base]).T


@given(st.integers(0, 10**6))
def test_rows_in_bulk_teach_what_they_teach_one_by_one(seed):
    rows = random_rows(seed)
    bulk, (s, a, r, t) = belief_of([x[:20] for x in rows]), (x[20:] for x in rows)
    order = np.argsort(s * A + a, kind="stable")
    bulk.add_sorted((s * A + a)[order].astype(np.int32), t[order].astype(np.int32), r[order])
    one, other = (x.neutral(0.9).tables() for x in (belief_of(rows), bulk))
    np.testing.assert_allclose(one.concentration(), other.concentration())
    np.testing.assert_allclose(one.payoffs[0].variance, other.payoffs[0].variance, atol=1e-9)
    np.testing.assert_allclose(one.reward_variance, other.reward_variance)
    assert bulk.reward_range == belief_of(rows).reward_range


@given(st.integers(0, 10**6))
def test_all_forms_of_the_posterior_are_sums_over_the_rows(seed):
    rows, values = random_rows(seed), np.random.default_rng(seed).normal(50, 3, N)
    belief = belief_of(rows).neutral(0.9)
    belief.hierarchy.effects[:] = 0
    pooled, tables, model = belief.pooled(), belief.tables(), belief.model()
    alpha, targets = tables.concentration().reshape(N, A, N + 1), model.expect(values)[0]
    for s, a in np.ndindex(N, A):
        p, reward, outcome = atoms(rows, pooled.mass, s, a)
        target = reward + np.append(values, 0)[outcome.astype(int)]
        n, a0 = pooled.visits[s, a], pooled.concentration[s, a]
        borrowed = max(1 / max(n, 1) - 1 + pooled.trust[s, a], 0) * pooled.own.reward_noise[s]
        assert pooled.targets(values)[s, a] == pytest.approx(p @ target)
        assert model.reward_mean[0, a, s] + targets[a, s] == pytest.approx(p @ target)
        variance = p @ (target - p @ target) ** 2 + borrowed
        assert pooled.covariance(values, values)[s, a] == pytest.approx(variance)
        variance = p @ (reward - p @ reward) ** 2 + borrowed
        assert model.reward_variance[0, a, s] == pytest.approx(variance / (a0 + 1))
        law = np.bincount(outcome.astype(int) % (N + 1), p, N + 1)
        np.testing.assert_allclose(alpha[s, a], law * a0, atol=1e-12)
        assert tables.reward_mean[0, s, a] == pytest.approx(p @ reward)


def test_a_pool_adds_no_entries_to_the_rows():
    state, action, _, outcome = rows = random_rows(0)
    entries = belief_of(rows).neutral(0.9).model().rows.successor.size
    assert entries == len(set(zip(state, action, outcome, strict=True)))


def contexts(effect, n=300):
    """Each state has tried one of three actions, and pays its own amount, plus the action's."""
    rng = np.random.default_rng(0)
    state, action = np.arange(n), np.arange(n) % 3
    reward = rng.normal(size=n) + effect * (action - 1)
    return belief_of((state, action, reward, 0 * state + END), n + 1).neutral(1.0)


@pytest.mark.parametrize("effect", [0, 2])
def test_an_action_brings_what_it_has_paid_elsewhere_as_far_as_actions_differ(effect):
    belief = contexts(effect)
    rewards = belief.tables().reward_mean[0]
    np.testing.assert_allclose(np.diff(rewards[-1]), effect, atol=0.2)
    np.testing.assert_allclose(belief.pooled().targets(np.zeros(301))[:, :3], rewards, atol=1e-9)


def test_a_costly_action_that_pays_off_is_not_charged_for_outcomes_that_it_borrows():
    """Where action 1 is untried, and the state is well known, it borrows a reward and an outcome
    of the same kind. So it is worth what the others are, though it costs 1 everywhere else."""
    rng, n, size = np.random.default_rng(0), 30, 3000
    state, action = rng.integers(n, size=size), rng.integers(2, size=size)
    action[state == 0] = 0
    rows = state, action, rng.normal(-action, 5), rng.integers(n, size=size)
    belief = belief_of(rows, n, 2).neutral(0.9)
    assert np.diff(belief.hierarchy.effects[0]) < -0.5
    assert abs(np.diff(belief.tables().reward_mean[0, 0])) < 0.1


def test_an_action_is_not_credited_with_the_scores_of_the_episodes_that_it_ends():
    """Every ending pays 1, and so every pair is worth 1, however often its action ends."""
    rng, size = np.random.default_rng(0), 600
    state, action = rng.integers(40, size=size), rng.integers(A, size=size)
    ends = rng.random(size) < 0.1 + 0.4 * action
    rows = state, action, 1.0 * ends, np.where(ends, END, rng.integers(40, size=size))
    model = belief_of(rows, 40).neutral(1.0).model()
    np.testing.assert_allclose(model.reward_mean + model.expect(np.ones(40)), 1)
    drawn = model.sample(rng)
    np.testing.assert_allclose(drawn.reward_mean + drawn.expect(np.ones(40)), 1, atol=1e-6)


def test_an_agents_belief_is_the_one_for_inference_and_looking_changes_no_run():
    agent = train("dmfp", "FrozenLake-v1", 60, 0).agent
    before = agent.state_dict()
    own, neutral = (
        q_posterior(x, 0.9, "mean-field") for x in (agent.belief, agent.belief.neutral(1.0))
    )
    np.testing.assert_allclose(own.mean, neutral.mean)
    np.testing.assert_equal(agent.state_dict(), before)
    assert own.mean.max() < 1


@pytest.mark.parametrize("mass", [0.5, 5, 50])
def test_the_mass_that_made_the_rows_is_found(mass):
    rng, n, k, visits = np.random.default_rng(0), 60, 6, 40
    laws = [rng.dirichlet(mass * pool, k) for pool in rng.dirichlet(np.full(n, 0.2), n) + 1e-9]
    outcome = np.array([[rng.choice(n, visits, p=p) for p in state] for state in laws]).ravel()
    pair = np.arange(n * k).repeat(visits)
    belief = belief_of((pair // k, pair % k, 0.0 * pair, outcome), n, k)
    assert np.median(belief.pooled().mass) == pytest.approx(mass, rel=0.25)


def test_one_lucky_row_does_not_set_its_action_apart():
    action = np.append(np.arange(2).repeat(30), 2)
    rows = 0 * action, action, 1.0 * (action == 2), 0 * action + END
    assert belief_of(rows, 1).pooled().targets(np.zeros(1))[0, 2] < 0.7


def test_a_pair_seen_once_borrows_its_reward_noise():
    """The moves are certain and differ, so that the actions share nothing else."""
    action = np.append(np.arange(2).repeat(500), 2)
    rows = 0 * action, action, np.random.default_rng(0).normal(0, 2, len(action)), action + 1
    pooled = belief_of(rows).pooled()
    assert pooled.deviation(np.zeros(N))[0, 2] > 1.3


@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("method", ["bracket", "linear-response", "monte-carlo"])
@pytest.mark.parametrize(("fee", "std"), [(1, 0), (-1, 1 / 401**0.5)])
def test_a_reward_moves_with_its_outcome(method, horizon, fee, std):
    """A fair coin gives a ticket worth 1. A fee of 1 for it cancels all doubt about the coin."""
    ticket = np.arange(400) % 2
    later = np.arange(8000) % 2
    state = np.append(0 * ticket, 1 + later)
    reward, outcome = np.append(-fee * ticket, later), np.append(1 + ticket, END + 0 * later)
    belief = belief_of((state, 0 * state, 1.0 * reward, outcome), 3, 1).neutral(1.0)
    posterior = q_posterior(belief, 1.0, method, horizon=horizon, samples=400)
    first = posterior.at_stage(0) if horizon else posterior
    assert first.mean[0, 0] == pytest.approx((1 - fee) / 2, abs=0.01)
    assert first.std[0, 0] == pytest.approx(std, abs=0.005)


@pytest.mark.parametrize(
    "method", ["certainty-equivalent", "mean-field", "bracket", "linear-response", "monte-carlo"]
)
def test_no_value_passes_the_largest_return(method):
    rng, size, k = np.random.default_rng(0), 400, 12
    ends = rng.random(size) < 0.1
    outcome, reward = (
        np.where(ends, END, rng.integers(N, size=size)),
        ends & (rng.random(size) < 0.8),
    )
    rows = rng.integers(N, size=size), rng.integers(k, size=size), 1.0 * reward, outcome
    posterior = q_posterior(belief_of(rows, N, k).neutral(1.0), 1.0, method, samples=30)
    assert posterior.converged and 0.6 < posterior.mean.min() <= posterior.mean.max() < 1.01


def test_no_discount_needs_an_ending():
    state, action, reward, outcome = random_rows(0)
    with pytest.raises(InputError, match="may end"):
        q_posterior(belief_of((state, action, reward, outcome % N)).neutral(1.0), 1.0)


def test_known_rewards_stay_known():
    belief = Belief(2, 1)
    belief.fix_rewards([[3.0], [5.0]])
    belief.add(0, 0, 99.0, 1, 0)
    tables = belief.neutral(0.9).tables()
    assert tables.reward_mean.ravel().tolist() == [3, 5] and tables.payoffs is None
