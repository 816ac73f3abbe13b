"""The contract of the exported policies, and of the agents that are built on them."""

import numpy as np
import pytest

import agents
from agents.policies import epsilon_greedy, inverse_gap_weighting
from bandit_gym import OfflineDataset
from tests.support.factories import create_env


@pytest.mark.parametrize(
    ("policy", "parameter"), [(inverse_gap_weighting, 50.0), (epsilon_greedy, 0.1)]
)
def test_probabilities_sum_to_one_over_available_arms(policy, parameter):
    rng = np.random.default_rng(0)
    means = rng.integers(4, size=(200, 6)) / 3
    masks = rng.random((200, 6)) < 0.5
    masks[:, 0] |= ~masks.any(axis=1)
    probabilities = policy(means, masks, parameter)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities > 0, masks)


@pytest.mark.parametrize(
    "agent_class", [agents.SquareCB, agents.EpsilonGreedy, agents.ArrowCB, agents.OOPE]
)
def test_default_actions_are_invariant_to_reward_scale_and_offset(agent_class):
    env = create_env("arm features", horizon=700)

    def collect_actions(scale, offset):
        source = env.offline_dataset
        dataset = OfflineDataset(source.contexts, source.actions, scale * source.rewards + offset)
        agent = agent_class(env.observation_space, env.action_space, dataset, seed=0)
        observation, _ = env.reset(seed=0)
        actions = []
        for _ in range(700):
            actions.append(agent.act(observation))
            agent.update(observation, actions[-1], scale * env.step(actions[-1])[1] + offset)
        return actions

    assert collect_actions(1, 0) == collect_actions(0.001, 0) == collect_actions(50, 1000)
