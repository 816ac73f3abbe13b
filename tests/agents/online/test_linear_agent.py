import numpy as np
import pytest
from numpy.testing import assert_allclose

from agents import LinTS, LinUCB
from bandit_gym import OfflineDataset
from tests.support.factories import create_agent, create_env, create_spaces


@pytest.mark.parametrize("problem_type", ["context", "arm features", "ball"])
def test_offline_dataset_without_propensities_equals_shuffled_updates(problem_type):
    env = create_env(problem_type)
    dataset = env.offline_dataset
    spaces = env.observation_space, env.action_space
    unweighted = OfflineDataset(dataset.contexts, dataset.actions, dataset.rewards)
    expected = LinTS(*spaces, unweighted).posterior
    agent = LinTS(*spaces)
    for index in np.random.default_rng(0).permutation(len(dataset)):
        agent.update(dataset.contexts[index], dataset.actions[index], dataset.rewards[index])
    assert_allclose(agent.posterior.theta, expected.theta, atol=1e-10)
    assert_allclose(agent.posterior.covariance_cholesky, expected.covariance_cholesky, atol=1e-10)


@pytest.mark.parametrize("regularization", [0, -1, np.nan, np.inf])
def test_invalid_regularization_raises_value_error(regularization):
    with pytest.raises(ValueError, match="regularization"):
        create_agent(LinUCB, create_env("context"), regularization=regularization)


def test_posterior_above_the_memory_limit_raises_value_error():
    with pytest.raises(ValueError, match="the limit is"):
        LinUCB(*create_spaces(100_000, 50))
