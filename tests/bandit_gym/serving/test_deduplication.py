"""Tests of the deduplication index."""

import numpy as np
import pytest

from bandit_gym.serving.deduplication import PAGE_SIZE, DeduplicationIndex
from bandit_gym.serving.ids import DecisionIds


def create_ids(batch_number, row_count):
    return DecisionIds.from_fields(
        batch_number << 24 | 7, np.arange(row_count), 0, np.zeros(row_count)
    )


def count_stored_bytes(index):
    return sum(array.nbytes for array in index.to_arrays().values())


def test_stored_format_has_fixed_keys_and_rejects_newer_version():
    arrays = DeduplicationIndex.create_empty(5).to_arrays()
    names = "format name nights learnt forgotten keys bits sums"
    assert list(arrays) == [f"ledger.{name}" for name in names.split()]
    assert (arrays["ledger.bits"].shape[1], arrays["ledger.sums"].shape) == (64, (2, 5, 4))
    with pytest.raises(ValueError, match="has format version 2"):
        DeduplicationIndex.from_arrays(arrays | {"ledger.format": np.array(2)})


def test_index_behaves_as_set_that_evicts_oldest_pages():
    rng = np.random.default_rng(0)
    index = DeduplicationIndex.create_empty(1)
    index.page_keys = index.page_keys[:12]
    index.bitmap = index.bitmap[:12]
    processed = set()
    for latest_batch in range(1, 30):
        for batch in rng.integers(max(1, latest_batch - 6), latest_batch + 1, 3).tolist():
            ids = create_ids(batch, 3 * PAGE_SIZE - 9)
            is_tracked = ~index.is_expired(ids)
            assert is_tracked.all() or batch <= latest_batch - 4
            expected = np.array([(batch, row) in processed for row in ids.row_indices.tolist()])
            np.testing.assert_array_equal(index.is_processed(ids), expected & is_tracked)
            new_ids = ids[is_tracked & ~expected & (rng.random(len(is_tracked)) < 0.3)]
            if len(new_ids.row_indices):
                index.mark_processed(new_ids, np.zeros(len(new_ids.row_indices)))
            processed |= {(batch, row) for row in new_ids.row_indices.tolist()}
        index = DeduplicationIndex.from_arrays(index.to_arrays())
        if latest_batch == 20:
            index.reserve_capacity(15 * PAGE_SIZE)
    assert index.is_expired(create_ids(1, 5)).all()
    assert (index.processed_count, index.capacity) == (len(processed), 15 * PAGE_SIZE)


def test_stored_size_is_constant_over_a_million_decisions():
    index = DeduplicationIndex.create_empty(1)
    expected_size = count_stored_bytes(index)
    has_reward = np.random.default_rng(0).random(100_000) < 0.5
    for batch in range(1, 11):
        index.mark_processed(create_ids(batch, 100_000)[has_reward], np.zeros(has_reward.sum()))
    assert count_stored_bytes(index) == expected_size
    np.testing.assert_array_equal(index.is_processed(create_ids(1, 100_000)), has_reward)
