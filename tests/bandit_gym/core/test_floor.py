"""The floor's bounds, against simulated decisions whose true gains are known."""

import numpy as np
import pytest

from bandit_gym.core import Floor, FloorState

MAX_LOSS = 0.05


def simulate_batches(rng, means, batch_size, delays=(0, 0), max_loss=MAX_LOSS):
    """Serve an agent that always departs. Return each decision's true gain, and if it departed.

    `means` has the baseline's and the agent's success rate for each batch. `delays` has the number
    of batches by which a failure and a success are late.
    """
    floor = Floor(max_loss, 0, 1, center=0.5, group_count=1)
    probabilities = rewards = arrivals = gains = np.zeros(0)
    is_departure = np.zeros(0, bool)
    for batch, (baseline_mean, agent_mean) in enumerate(means):
        reported = np.where(arrivals < batch, rewards, np.nan)
        state = floor.assess_decisions(probabilities, is_departure, reported)
        shares = floor.compute_agent_shares(
            state, np.ones(batch_size), floor.compute_surplus(state)
        )
        departs = rng.random(batch_size) < shares
        is_success = rng.random(batch_size) < np.where(departs, agent_mean, baseline_mean)
        probabilities = np.append(probabilities, shares)
        is_departure = np.append(is_departure, departs)
        rewards = np.append(rewards, is_success)
        arrivals = np.append(arrivals, batch + np.where(is_success, delays[1], delays[0]))
        gains = np.append(gains, departs * (agent_mean - baseline_mean))
    return gains, is_departure


def is_violated(gains, max_loss=MAX_LOSS):
    return bool(np.any(np.cumsum(gains + max_loss) < 0))


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("means", "delays"),
    [
        ([(1.0, 0.0)] * 15, (0, 0)),
        ([(0.6, 0.35)] * 15, (0, 0)),
        ([(0.6, 0.53)] * 15, (0, 0)),
        ([(0.6, 0.35)] * 15, (3, 3)),
        ([(1.0, 0.0)] * 15, (99, 99)),
        ([(0.95, 0.83)] * 15, (99, 0)),
        ([(0.6, 0.8)] * 8 + [(0.6, 0.3)] * 12, (0, 0)),
    ],
    ids=["worst", "harmful", "marginal", "late", "never", "successes only", "reversal"],
)
def test_floor_holds_at_every_decision(means, delays):
    rng = np.random.default_rng(0)
    violations = [is_violated(simulate_batches(rng, means, 200, delays)[0]) for _ in range(40)]
    assert np.mean(violations) <= 0.05


def test_better_agent_takes_over_but_leaves_baseline_its_minimum():
    _, is_departure = simulate_batches(np.random.default_rng(0), [(0.6, 0.8)] * 12, 500)
    assert is_departure[:500].mean() < MAX_LOSS
    assert is_departure[-1000:].mean() == pytest.approx(0.95, abs=0.02)


def test_floor_stays_tight_without_rewards():
    _, is_departure = simulate_batches(np.random.default_rng(0), [(0, 1)] * 12, 500, (99, 99))
    assert 0.8 * MAX_LOSS < is_departure.mean() < MAX_LOSS


@pytest.mark.statistical
def test_gain_bound_covers_true_gain_and_is_near_it():
    rng = np.random.default_rng(1)
    floor = Floor(MAX_LOSS, -2, 3, center=2.5, group_count=1)
    errors = []
    for _ in range(200):
        probabilities = rng.uniform(0.05, 0.9, 2000)
        is_departure = rng.random(2000) < probabilities
        rewards = rng.uniform(-1.5, 1.5, 2000) + np.where(is_departure, -0.5, 0.5)
        state = floor.assess_decisions(probabilities, is_departure, rewards)
        errors.append(-1 - state.gain_bound / probabilities.sum())
    assert np.mean(np.less(errors, 0)) <= 0.025
    assert np.mean(errors) < 0.6


def test_missing_rewards_count_as_the_worst_rewards():
    rng = np.random.default_rng(2)
    floor = Floor(MAX_LOSS, 0, 1, center=0.5, group_count=1)
    is_departure = rng.random(1000) < 0.5
    is_missing = np.arange(1000) % 10 == 0
    states = [
        floor.assess_decisions(np.full(1000, 0.5), is_departure, np.where(is_missing, fill, 0.5))
        for fill in (np.nan, ~is_departure)
    ]
    assert states[0] == states[1]


def test_shares_keep_every_prefix_within_its_allowance():
    departures = np.random.default_rng(3).random(1000) ** 4
    floor = Floor(MAX_LOSS, 0, 1, center=0.5, group_count=1)
    shares = floor.compute_agent_shares(FloorState(), departures, surplus=-2)
    slack = (MAX_LOSS * np.arange(1, 1001) - 2).clip(0) / 2 - np.cumsum(shares * departures)
    assert slack.min() >= 0
    assert not shares[:40].any()
    assert shares[41:].all()


def test_log_that_understates_reward_range_allows_only_a_pilot():
    floor = Floor(MAX_LOSS, 0, 0.01, center=0, group_count=1, is_range_certain=False)
    shares = floor.compute_agent_shares(
        FloorState(), np.ones(5000), floor.compute_surplus(FloorState())
    )
    assert 0.005 < shares.mean() < 0.01
