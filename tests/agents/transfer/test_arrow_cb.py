import numpy as np
import pytest
from sklearn.linear_model import Ridge

import agents
from agents.transfer.arrow_cb import create_lambda_grid
from bandit_gym import OfflineDataset
from tests.support.factories import create_env, create_spaces, run_steps


def test_lambda_grid_and_sample_weights_match_paper():
    np.testing.assert_allclose(create_lambda_grid(0.25), [0, 0.025, 0.05, 0.1, 0.2, 0.6, 0.8, 1])
    rng = np.random.default_rng(0)
    contexts = rng.normal(size=(50, 2))
    rewards = rng.random(50)
    dataset = OfflineDataset(contexts[:30], [0] * 30, rewards[:30])
    agent = agents.ArrowCB(*create_spaces(2, 1), dataset, epsilon=0.25, horizon=70)
    agent.update_batch(contexts[30:], [0] * 20, rewards[30:])

    weights = np.repeat([0.4, 0.6], [30, 20]) * 100 / (0.4 * 30 + 0.6 * 70)
    mean = np.average(rewards, weights=weights)
    design = np.column_stack([contexts, np.ones(50)])
    reference = Ridge(fit_intercept=False).fit(design, rewards - mean, weights)
    actual = agent.models[5].predict(contexts).mean[:, 0]
    np.testing.assert_allclose(actual, mean + reference.predict(design), rtol=1e-5)


@pytest.mark.parametrize(("method", "argument"), [("act", [1]), ("decide", [[1]])])
def test_ips_costs_use_propensities_at_decision_time(method, argument):
    dataset = OfflineDataset(np.ones((4, 1)), [0, 0, 1, 1], [1.0, 1, 0, 0])
    agent = agents.ArrowCB(*create_spaces(1, 2), dataset, epsilon=0.2, seed=0)
    getattr(agent, method)(argument)
    # Every λ prefers arm 0, except λ = 1, which has no samples and ties. The rewards are delayed.
    for action, reward in [(0, 0.0), (1, 0.5), (0, 0.25)]:
        agent.update([1], action, reward)
    np.testing.assert_allclose(agent.charges(), [1.75 / 0.9] * 7 + [0.5 * 1.75 / 0.9 + 0.25 / 0.1])

    # At the next decision, the two highest λ prefer arm 1.
    previous_costs = agent.charges()
    getattr(agent, method)(argument)
    agent.update([1], 0, 0.0)
    np.testing.assert_allclose(agent.charges() - previous_costs, [1 / 0.9] * 6 + [0, 0])


@pytest.mark.statistical
def test_arrow_cb_gains_from_unbiased_data_and_limits_negative_transfer():
    def compute_regret(agent_class, reward_sign):
        """Return the regret with the logged rewards times `reward_sign`, or with no data at 0."""
        env = create_env("context", n_offline=2000, offline_quadrant=None, logged_arm_share=0.25)
        source = env.offline_dataset
        dataset = OfflineDataset(source.contexts, source.actions, reward_sign * source.rewards)
        spaces = env.observation_space, env.action_space
        agent = agent_class(*spaces, dataset if reward_sign else None, seed=0)
        return run_steps(env, agent, 600)[1]["cumulative_regret"]

    assert compute_regret(agents.ArrowCB, 1) < compute_regret(agents.ArrowCB, 0)
    assert compute_regret(agents.ArrowCB, -1) < 0.5 * compute_regret(agents.EpsilonGreedy, -1)
