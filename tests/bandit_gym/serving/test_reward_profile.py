"""Tests of the checks for outliers and for reports that are selected by outcome."""

import numpy as np
import pytest

from bandit_gym.serving.reward_profile import RewardProfile

DISTRIBUTIONS = {
    "rare clicks": lambda rng, size: 1.0 * (rng.random(size) < 0.06),
    "frequent clicks": lambda rng, size: 1.0 * (rng.random(size) < 0.7),
    "spend": lambda rng, size: (rng.random(size) < 0.1) * rng.lognormal(3, 1.5, size),
    "normal": lambda rng, size: rng.normal(20, 2, size),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_fair_samples_pass_and_upper_tails_do_not(name):
    rng = np.random.default_rng(0)
    profile = RewardProfile()
    reference = DISTRIBUTIONS[name](rng, 5000)
    profile.add_rewards(reference)
    false_alarm_count = 0
    for _ in range(100):
        rewards = DISTRIBUTIONS[name](rng, 1000)
        assert not profile.find_outliers(rewards).any()
        size = rng.integers(30, 1000)
        false_alarm_count += profile.is_biased(rewards[:size], 1000 - size, False, reference.mean)
        tail = rewards[rewards > (21 if name == "normal" else 0)]
        assert profile.is_biased(tail, 1000 - len(tail), False, reference.mean)
    assert false_alarm_count <= 2


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_sentinels_are_found_without_reference(name):
    rewards = DISTRIBUTIONS[name](np.random.default_rng(0), 500)
    rewards[[4, 7]] = -99999
    assert np.flatnonzero(RewardProfile().find_outliers(rewards)).tolist() == [4, 7]


def test_improvement_that_agent_predicts_is_not_bias():
    profile = RewardProfile()
    profile.add_rewards(1.0 * (np.arange(2000) < 100))
    rewards = 1.0 * (np.arange(500) < 100)
    assert not profile.is_biased(rewards, 5000, False, lambda: 0.19)
    assert profile.is_biased(rewards, 5000, False, lambda: 0.05)


def create_profile(rewards):
    profile = RewardProfile()
    profile.add_rewards(np.asarray(rewards, float))
    return profile


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("reference", "codes", "valid"),
    [
        ([0] * 50 + [25, 800], [-1, -9, -99, -999, 999, 9999], [-12.5, 99, 1200]),
        ([0] * 50 + [1], [-1, 9, 15], [0.5, 2, 3]),
        (np.arange(-20, 60), [-999, 999], [-1, -9, 9, 99]),
    ],
)
def test_codes_are_outliers_even_near_observed_range(sign, reference, codes, valid):
    profile = create_profile(sign * np.array(reference))
    is_outlier = profile.find_outliers(sign * np.array(codes + valid, float))
    assert is_outlier.tolist() == [True] * len(codes) + [False] * len(valid)


@pytest.mark.parametrize(("factor", "is_valid"), [(0, True), (0.4, True), (2, True), (100, False)])
def test_shared_level_is_valid_but_other_unit_is_not(factor, is_valid):
    rewards = np.random.default_rng(0).normal(100, 0.3, 200)
    is_outlier = create_profile(rewards).find_outliers(np.append(factor * rewards, -99999))
    assert is_outlier.tolist() == [not is_valid] * 200 + [True]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_outage_does_not_change_bias_check(name):
    rng = np.random.default_rng(0)
    reference = DISTRIBUTIONS[name](rng, 5000)
    profile = create_profile(reference)
    profile.add_rewards(np.zeros(1500))
    assert not profile.is_biased(DISTRIBUTIONS[name](rng, 700), 700, False, lambda: 0.0)


def test_few_buyers_are_biased_after_sample_without_buyers():
    profile = create_profile(np.zeros(2000))
    assert profile.is_biased(np.ones(3), 1000, False, lambda: 0.001)
    assert not profile.is_biased(1.0 * (np.arange(500) < 1), 500, False, lambda: 0.001)
