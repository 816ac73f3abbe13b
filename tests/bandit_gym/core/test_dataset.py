"""Validation, immutability and pickling of `OfflineDataset`."""

import dataclasses
import pickle

import numpy as np
import pytest

from bandit_gym import OfflineDataset

VALID_FIELDS = {"contexts": [[1.0], [2.0]], "actions": [0, 1], "rewards": [0.5, 1.5]}


def test_dataset_stores_read_only_copies():
    rewards = np.array([0.5, 1.5])
    dataset = OfflineDataset(**VALID_FIELDS | {"rewards": rewards})
    rewards[0] = 9
    assert dataset.rewards[0] == 0.5
    for copy in (dataset, pickle.loads(pickle.dumps(dataset))):
        assert not any(getattr(copy, name).flags.writeable for name in VALID_FIELDS)
    with pytest.raises(dataclasses.FrozenInstanceError):
        dataset.rewards = rewards


def test_pickle_does_not_expand_broadcast_contexts():
    contexts = np.broadcast_to(np.ones((50, 20)), (1000, 50, 20))
    pickled = pickle.dumps(OfflineDataset(contexts, np.zeros(1000), np.zeros(1000)))
    assert len(pickled) < 30_000
    assert pickle.loads(pickled).contexts.shape == contexts.shape


@pytest.mark.parametrize(
    "invalid_kwargs",
    [
        {"contexts": [1.0, 2.0]},
        {"contexts": [[1.0], [np.inf]]},
        {"contexts": [["a"], ["b"]]},
        {"contexts": [[1.0], [1.0, 2.0]]},
        {"actions": [0]},
        {"actions": [0, -1]},
        {"actions": [0, 0.5]},
        {"rewards": [0, np.nan]},
        {"rewards": [0, None]},
        {"propensities": [0.5, 0]},
        {"propensities": [0.5, 2]},
        {"bias_bound": -1},
    ],
)
def test_invalid_field_raises_error_with_its_name(invalid_kwargs):
    with pytest.raises(ValueError, match=next(iter(invalid_kwargs))):
        OfflineDataset(**VALID_FIELDS | invalid_kwargs)
