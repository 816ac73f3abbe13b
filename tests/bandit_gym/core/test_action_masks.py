"""`ActionMasks` against dense arrays, alone and in an `OfflineDataset`."""

import io
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bandit_gym
from bandit_gym import ActionMasks, OfflineDataset

RNG = np.random.default_rng(0)
ACTIONS = RNG.integers(4, size=60)
DENSE = (RNG.random((60, 4)) < 0.4) | np.eye(4, dtype=bool)[ACTIONS]
DATASET = OfflineDataset(RNG.random((60, 2)), ACTIONS, RNG.random(60), masks=DENSE)


@pytest.mark.parametrize(
    "key", [3, -1, slice(5, 20), [7, 7, 2], ACTIONS > 1, (slice(None), 2), (4, 1), ([1, 9], [0, 3])]
)
def test_indexing_equals_dense_indexing(key):
    assert_array_equal(DATASET.masks[key], DENSE[key], strict=True)


def test_queries_equal_dense_queries():
    dense = np.random.default_rng(1).random((200, 300)) < np.linspace(0, 1, 200)[:, None]
    masks = ActionMasks.from_dense(dense)
    arms = np.arange(100, 300)
    assert_array_equal(masks.is_available(arms), dense[np.arange(200), arms])
    assert_array_equal(masks.is_available(299), dense[:, 299])
    assert_array_equal(masks.arm_counts, dense.sum(axis=1))
    assert_array_equal(DATASET.masks.count_available_rows(), DENSE.sum(axis=0))


def test_size_does_not_depend_on_arm_count():
    candidates = np.arange(10_000)[:, None] + [5, 0, 9]
    masks = ActionMasks.from_candidates(candidates, 10**6)
    assert len(pickle.dumps(masks)) < 400_000
    assert np.flatnonzero(masks[7]).tolist() == [7, 12, 16]


def test_masks_survive_pickling_frames_and_selection():
    csv_frame = pd.read_csv(io.StringIO(DATASET.to_frame().to_csv(index=False)))
    assert_array_equal(pickle.loads(pickle.dumps(DATASET)).masks, DENSE)
    assert_array_equal(OfflineDataset.from_frame(csv_frame).masks, DENSE)
    selected = DATASET[[9, 2, 2]]
    assert_array_equal(selected.masks, DENSE[[9, 2, 2]])
    assert_array_equal(selected.contexts, DATASET.contexts[[9, 2, 2]])
    assert DATASET[:0].masks.shape == (0, 4)


def test_action_wrapper_reorders_masks():
    env = gym.make("Clicks-v0", n_arms=4, dim=2, n_offline=0)
    env.offline_dataset = DATASET
    inner_arms = [3, 0, 2]
    wrapped = gym.wrappers.TransformAction(env, inner_arms.__getitem__, gym.spaces.Discrete(3))
    expected = DENSE[ACTIONS != 1][:, inner_arms]
    assert_array_equal(bandit_gym.offline_dataset(wrapped).masks, expected)


@pytest.mark.parametrize("masks", [DENSE[1:], ~DENSE, DENSE[0], DENSE / 2, DENSE * 2])
def test_invalid_masks_raise_error(masks):
    with pytest.raises(ValueError, match="masks"):
        OfflineDataset(DATASET.contexts, ACTIONS, DATASET.rewards, masks=masks)
