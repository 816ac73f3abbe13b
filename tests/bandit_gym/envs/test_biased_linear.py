"""The bias, action sets and offline spectrum of `BiasedLinear-v0`."""

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym  # noqa: F401


def create_env(**kwargs):
    return gym.make("BiasedLinear-v0", **kwargs)


def test_bias_changes_only_offline_parameter():
    unbiased = create_env(bias=0)
    biased = create_env(bias=0.9)
    shift = biased.offline_theta - biased.theta
    assert np.linalg.norm(shift) == pytest.approx(0.9) == biased.offline_dataset.bias_bound
    np.testing.assert_array_equal(unbiased.theta, biased.theta)
    reward_difference = biased.offline_dataset.rewards - unbiased.offline_dataset.rewards
    np.testing.assert_allclose(
        reward_difference, unbiased.offline_dataset.actions @ shift, atol=1e-12
    )


def test_step_projects_action_onto_unit_ball():
    env = create_env(dim=2)
    env.reset(seed=0)
    info = env.step([3, 4])[4]
    np.testing.assert_allclose(info["action"], [0.6, 0.8], rtol=1e-6)
    assert info["expected_reward"] == pytest.approx(env.theta @ [0.6, 0.8], abs=1e-6)


@pytest.mark.parametrize("action_set", ["ball", "fixed", "hypercube"])
def test_zeros_in_offline_spectrum_reduce_design_matrix_rank(action_set):
    env = create_env(dim=4, action_set=action_set, offline_spectrum=[1, 0.5, 0, 0])
    assert np.linalg.matrix_rank(env.problem.played_rows(env.offline_dataset)[1]) == 2
    assert env.offline_dataset.contexts.strides[0] == 0


def test_hypercube_action_set_contains_every_vertex():
    arms = create_env(action_set="hypercube", dim=4).reset()[0]
    assert len(np.unique(arms, axis=0)) == 16
    np.testing.assert_array_equal(abs(arms), 0.5)


@pytest.mark.parametrize(
    "invalid_kwargs",
    [
        {"dim": 13, "action_set": "hypercube"},
        {"action_set": "cube"},
        {"n_arms": 5},
        {"bias": -0.1},
        {"offline_spectrum": [1, 1]},
    ],
)
def test_invalid_keyword_raises_error_with_its_name(invalid_kwargs):
    with pytest.raises(ValueError, match=next(iter(invalid_kwargs))):
        create_env(**invalid_kwargs)
