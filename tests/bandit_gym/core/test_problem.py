"""The mapping from observations to models and features for each problem type."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from bandit_gym import NotApplicableError, OfflineDataset, Problem, Shape, UnitBall

CONTEXTS = Problem(Box(-1, 1, (4,)), Discrete(3))
ARM_FEATURES = Problem(Box(-1, 1, (3, 4)), Discrete(3))
BALL = Problem(Box(0, 1, (1,)), UnitBall(2))


def get_dimensions(problem):
    return problem.shape, problem.n_arms, problem.n_models, problem.dim, list(problem.arm_models)


def test_problem_dimensions_match_problem_type_and_survive_copying():
    for problem, expected in [
        (CONTEXTS, (Shape.CONTEXT, 3, 3, 4, [0, 1, 2])),
        (ARM_FEATURES, (Shape.ARM_FEATURES, 3, 1, 4, [0, 0, 0])),
        (BALL, (Shape.BALL, 0, 1, 2, [])),
    ]:
        for clone in (problem, copy.deepcopy(problem), pickle.loads(pickle.dumps(problem))):
            assert get_dimensions(clone) == expected


@pytest.mark.parametrize("problem", [CONTEXTS, ARM_FEATURES])
@pytest.mark.parametrize("sample_count", [0, 1, 3, 5])
def test_batch_methods_match_single_sample_methods_without_copying(problem, sample_count):
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(sample_count, *problem.observation_shape))
    theta = rng.normal(size=(problem.n_models, 4))
    actions = rng.integers(3, size=sample_count)
    feature_rows = problem.feature_rows(observations)
    means = problem.by_arm(feature_rows @ theta.T)
    assert means.shape == (sample_count, 3)
    dataset = OfflineDataset(observations, actions, np.zeros(sample_count))
    model_indices, chosen_features = problem.played_rows(dataset)
    for row, obs in enumerate(observations):
        assert np.shares_memory(feature_rows, obs)
        np.testing.assert_equal(
            (model_indices[row], chosen_features[row]), problem.played(obs, actions[row])
        )
        np.testing.assert_equal(problem.map_features(lambda x: x[:, :2], obs), obs[..., :2])
        for arm in range(3):
            model_index, features = problem.played(obs, arm)
            assert problem.arm_models[arm] == model_index
            assert means[row, arm] == pytest.approx(theta[model_index] @ features)


def test_with_another_arm_returns_extended_copy():
    assert get_dimensions(CONTEXTS.with_another_arm()) == (Shape.CONTEXT, 4, 4, 4, [0, 1, 2, 3])
    assert ARM_FEATURES.with_another_arm().observation_space == Box(-1, 1, (4, 4))
    assert CONTEXTS.n_arms == ARM_FEATURES.n_arms == 3


def test_ball_problem_projects_actions_and_rejects_arm_methods():
    model_indices, features = BALL.played_batch(np.ones((2, 1)), np.array([[3.0, 4.0], [0.5, 0.0]]))
    np.testing.assert_allclose(features, [[0.6, 0.8], [0.5, 0]], rtol=1e-6)
    assert model_indices.tolist() == [0, 0]
    for arm_method in (BALL.with_another_arm, lambda: BALL.feature_rows(np.ones((2, 1)))):
        with pytest.raises(NotApplicableError, match="no arms"):
            arm_method()
