"""Artificial Replay, with its replay pool and nearest-neighbor search."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.spatial import distance

from agents import ArtificialReplay, LinTS, NeuralLinearAR, NoHistory
from bandit_gym import Estimates, OfflineDataset
from tests.support.factories import create_agent, create_spaces, run_steps


class RecordingAgent:
    """Always selects arm 0, and records the rewards that it receives."""

    def __init__(self, observation_space, action_space, offline_dataset, seed):
        self.rewards = []

    def act(self, obs):
        return 0

    def update(self, obs, action, reward):
        self.rewards.append(reward)


def get_replayed_indices(contexts, actions, queries, spaces=None, **settings):
    """Return, for each query, the indices of the logged samples that it replays, in order."""
    dataset = OfflineDataset(contexts, actions, np.arange(len(actions)))
    spaces = spaces or create_spaces(dataset.contexts.shape[1], 2)
    agent = ArtificialReplay(*spaces, dataset, base=RecordingAgent, **settings)
    rows = []
    for query in queries:
        assert agent.act(query) == 0
        rows.append(agent.learner.rewards)
        agent.learner.rewards = []
    return rows


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [3, 2]),
        ({"closeness": "nearest"}, [3, 2, 0, 4]),
        ({"closeness": "signs"}, [2, 0]),
        ({"metric": "cosine", "epsilon": 0.01}, [0]),
        ({"metric": distance.chebyshev, "epsilon": 0.4}, [3]),
    ],
)
def test_closeness_rule_replays_expected_samples_once(settings, expected):
    contexts = [[2, 2, 1], [0.25, 0.25, 1], [0.25, 0.75, 1], [-0.1, 0.25, 1], [-3, -3, 1]]
    assert get_replayed_indices(contexts, [0, 1, 0, 0, 0], [[0.25, 0.25, 1]] * 2, **settings) == [
        expected,
        [],
    ]


@pytest.mark.parametrize(("metric", "epsilon"), [("euclidean", 0.5), ("cosine", 0.05)])
@pytest.mark.parametrize("rows", [300, 5000])
def test_tree_search_matches_scipy_distances(metric, epsilon, rows):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((rows, 3))
    queries = rng.standard_normal((60, 3))
    actions = rng.integers(2, size=rows)
    used = set()
    expected = []
    for distances in distance.cdist(queries, points, metric):
        neighbors = [i for i in distances.argsort() if distances[i] <= epsilon and not actions[i]]
        expected.append([i for i in neighbors if i not in used])
        used.update(neighbors)
    points, queries = (np.insert(array, 1, 7.0, axis=1) for array in (points, queries))
    assert (
        get_replayed_indices(points, actions, queries, metric=metric, epsilon=epsilon) == expected
    )


def test_custom_metric_receives_whole_observations():
    calls = []

    def record_arguments(query, point):
        calls.append((query.tolist(), point.tolist()))
        return 9.0

    get_replayed_indices([[0, 2, 1]], [0], [[0, 3, 1], [5, 3, 1]], metric=record_arguments)
    assert calls == [([0, 3, 1], [0, 2, 1]), ([5, 3, 1], [0, 2, 1])]


def test_column_constant_only_in_dataset_counts_in_distance():
    assert get_replayed_indices([[0, 1], [0.1, 1]], [0, 0], [[0, 0], [0, 1]]) == [[], [0, 1]]


def test_arm_features_are_compared_regardless_of_arm_index():
    spaces = gym.spaces.Box(-9, 9, (2, 2)), gym.spaces.Discrete(2)
    contexts = [[[5, 5], [1, 0]], [[5, 6], [1, 0]]]
    assert get_replayed_indices(contexts, [0, 1], [[[1, 0], [5, 5]]], spaces) == [[1]]


@pytest.mark.parametrize("settings", [{"closeness": "signs"}, {"epsilon": 0}])
def test_actions_equal_no_history_if_no_sample_qualifies(settings):
    env = gym.make("QuadrantShift-v0")
    expected = run_steps(env, create_agent(NoHistory, env, seed=3), 200)[0]
    np.testing.assert_array_equal(
        run_steps(env, create_agent(NeuralLinearAR, env, 3, **settings), 200)[0], expected
    )


def test_replays_count_toward_retraining():
    env = gym.make("QuadrantShift-v0", n_offline=2000, logged_arm_share=0.25)
    agent = create_agent(NeuralLinearAR, env, closeness="nearest")
    agent.act(env.reset(seed=0)[0])
    assert agent.learner.buffer.size == agent.n_replayed >= 400
    assert agent.learner.network.step_count == 100 * (agent.n_replayed // 50)


def test_keyword_arguments_are_forwarded_to_learner():
    env = gym.make("QuadrantShift-v0")
    assert create_agent(ArtificialReplay, env, base=LinTS, alpha=0.3).learner.alpha == 0.3


@pytest.mark.parametrize(
    "invalid", [{"closeness": "far"}, {"epsilon": -1}, {"metric": "taxicab"}, {"base": "LinUCB"}]
)
def test_invalid_argument_is_named_in_error(invalid):
    with pytest.raises((TypeError, ValueError), match=next(iter(invalid))):
        create_agent(ArtificialReplay, gym.make("QuadrantShift-v0"), **invalid)


def test_automatic_epsilon_scales_with_learner_uncertainty():
    class FixedStdAgent(RecordingAgent):
        def estimates(self, obs):
            return Estimates(np.zeros(2), np.full(2, estimate_std))

    # The mean distance between two uniform samples is a third of their range.
    points = np.linspace(-3, 3, 601)
    dataset = OfflineDataset(points[:, None], np.zeros(601), points)
    for estimate_std, expected_radius in [(0.0, 0), (points.std() / 4, 0.5), (99.0, 2)]:  # noqa: B007
        agent = ArtificialReplay(
            *create_spaces(1, 2), dataset, base=FixedStdAgent, epsilon="auto", seed=0
        )
        agent.act([0.0])
        assert max(agent.learner.rewards) == pytest.approx(expected_radius, rel=0.15)
    with pytest.raises(ValueError, match="has no estimates"):
        ArtificialReplay(*create_spaces(1, 2), dataset, base=RecordingAgent, epsilon="auto")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("closeness", ["signs", "epsilon"])
@pytest.mark.slow
def test_tree_search_matches_linear_scan(metric, closeness):
    rng = np.random.default_rng(1)
    points, queries = (np.c_[rng.standard_normal((rows, 2)), np.ones(rows)] for rows in (700, 12))
    queries[::3, 2] = 1.2  # These differ in the dataset's constant column.
    actions = rng.integers(2, size=700)
    settings = {"closeness": closeness, "epsilon": 0.3}

    def compute_distance(query, point):
        columns = slice(2 if query[2] == 1 else 3)  # The built-in metrics exclude an intercept.
        return getattr(distance, metric)(query[columns], point[columns])

    expected = get_replayed_indices(points, actions, queries, metric=compute_distance, **settings)
    assert get_replayed_indices(points, actions, queries, metric=metric, **settings) == expected
