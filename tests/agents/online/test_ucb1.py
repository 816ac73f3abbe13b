from math import log, sqrt

import numpy as np

from agents import UCB1, ArtificialReplay
from tests.support.factories import create_agent, create_env, create_spaces
from tests.support.two_arm_example import compute_scores_after_three_pulls


def test_scores_match_the_ucb1_index():
    actual = compute_scores_after_three_pulls(UCB1(*create_spaces(1, 2), reward_range=1))
    expected = [1 + sqrt(2 * log(4)), 0.3 + sqrt(2 * log(4) / 2)]
    np.testing.assert_allclose(actual, expected)


def test_artificial_replay_over_ucb1_replays_only_the_required_samples():
    env = create_env("arms", means=[0, 0, 0, 1], bias=0, n_offline=4000)
    agent = create_agent(ArtificialReplay, env, base=UCB1)
    assert agent.act([1]) == 3
    assert np.sum(env.offline_dataset.actions == 3) < agent.n_replayed < 1200
