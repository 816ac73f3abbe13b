import numpy as np
import pytest
from gymnasium import spaces

import agents
from bandit_gym import OfflineDataset
from tests.support.factories import create_agent, create_env, run_steps


def test_first_phase_pull_counts_and_elimination_match_formulas():
    arms = np.eye(3)
    means = [2.0, 1.1, 0.9]
    dataset = OfflineDataset([arms] * 1000, [0] * 1000, [2.0] * 1000)
    hyperparameters = {"horizon": 3000, "noise_std": 1, "intercept": False, "seed": 0}
    agent = agents.OOPE(spaces.Box(0, 1, (3, 3)), spaces.Discrete(3), dataset, **hyperparameters)
    actions = []
    while agent.phase < 2:
        unused_count = agent.unused_mask.sum()
        actions.append(agent.act(arms))
        agent.update(arms, actions[-1], means[actions[-1]])

    # α = 1/4, and M = diag(1/4 + 3π₀/4, 3π₁/4, 3π₂/4) is best at I/3: π = (1, 4, 4)/9 and g = 3.
    sample_count = 2 * 3 * np.log(4 * 3 * 3000) / 0.5**2
    expected_pulls = 0.75 * sample_count * np.array([1, 4, 4]) / 9
    np.testing.assert_allclose(np.bincount(actions), expected_pulls, atol=1.3)
    assert 1000 - unused_count == pytest.approx(sample_count / 4, abs=1.1)
    assert agent.active_mask.tolist() == [True, True, False]
    assert agent.probabilities(arms)[2] == 0
    assert agent.act(arms, mask=[0, 0, 1]) == 2


@pytest.mark.statistical
def test_unbiased_logged_data_halves_regret():
    def compute_regret(n_offline):
        env = create_env("arm features", n_offline=n_offline, bias=0)
        return run_steps(env, create_agent(agents.OOPE, env), 1000)[1]["cumulative_regret"]

    assert compute_regret(10_000) < 0.5 * compute_regret(0)
