"""The set of decisions whose rewards an agent has learned, stored in its file at a fixed size.

It deduplicates the decisions that the decision store lacks: those from release 0.2.0, and those of
an agent file that was copied alone. It does not cover single requests.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core import validate_format_version
from .ids import DecisionIds
from .lift import LiftAccumulator

FORMAT_VERSION = 1
# A page has one bit for each of this many consecutive decisions of one batch.
PAGE_SIZE = 512
DEFAULT_CAPACITY = 2**23
# The page index within a batch has 16 bits.
MAX_BATCH_SIZE = PAGE_SIZE * 2**16
# The file keys are part of the stored format. Rename an attribute freely, but never a key.
_VERSION_KEY = "ledger.format"
_STORAGE_KEYS = {
    "agent_id": "ledger.name",
    "batch_count": "ledger.nights",
    "processed_count": "ledger.learnt",
    "last_evicted_key": "ledger.forgotten",
    "page_keys": "ledger.keys",
    "bitmap": "ledger.bits",
    "lift_sums": "ledger.sums",
}


@dataclass
class DeduplicationIndex:
    """A paged bitmap of processed decisions. When it is full, the oldest page is evicted.

    Attributes:
        agent_id: The value that the checksums of this agent's decision ids depend on.
        batch_count: The number of the latest batch.
        processed_count: The number of rewards learned.
        last_evicted_key: The key of the newest evicted page, or 0.
        page_keys: Each page's batch key and page index, shape (n_pages,), in ascending order and
            therefore by age. Free pages have the key 0.
        bitmap: Shape (n_pages, PAGE_SIZE // 8).
        lift_sums: The state of `lift`.
    """

    agent_id: int
    batch_count: int
    processed_count: int
    last_evicted_key: int
    page_keys: np.ndarray
    bitmap: np.ndarray
    lift_sums: np.ndarray

    @classmethod
    def create_empty(cls, agent_id: int) -> Self:
        """Return an index with no processed decisions, of the default capacity."""
        page_count = DEFAULT_CAPACITY // PAGE_SIZE
        page_keys = np.zeros(page_count, np.uint64)
        bitmap = np.zeros((page_count, PAGE_SIZE // 8), np.uint8)
        return cls(agent_id, 0, 0, 0, page_keys, bitmap, LiftAccumulator().sums)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Return the index that `to_arrays` stored in `arrays`, or None if there is none."""
        if _VERSION_KEY not in arrays:
            return None
        version = arrays[_VERSION_KEY].item()
        validate_format_version("the agent's deduplication index", version, FORMAT_VERSION)
        values: dict[str, Any] = {
            name: arrays[key].copy() if arrays[key].ndim else arrays[key].item()
            for name, key in _STORAGE_KEYS.items()
        }
        return cls(**values)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the format version and the state, by file key."""
        state = {key: np.asarray(getattr(self, name)) for name, key in _STORAGE_KEYS.items()}
        return {_VERSION_KEY: np.asarray(FORMAT_VERSION), **state}

    @property
    def lift(self) -> LiftAccumulator:
        return LiftAccumulator(self.lift_sums)

    @property
    def capacity(self) -> int:
        """The number of decisions that the index can track."""
        return len(self.page_keys) * PAGE_SIZE

    def reserve_capacity(self, decision_count: int) -> None:
        """Add free pages until `capacity` is at least `decision_count`."""
        added_count = max(0, -(-decision_count // PAGE_SIZE) - len(self.page_keys))
        self.page_keys = np.pad(self.page_keys, (added_count, 0))
        self.bitmap = np.pad(self.bitmap, ((added_count, 0), (0, 0)))

    def is_expired(self, ids: DecisionIds) -> np.ndarray:
        """Return a mask of the `ids` whose status is unknown, because they precede an eviction."""
        return _compute_page_keys(ids) <= self.last_evicted_key

    def is_processed(self, ids: DecisionIds) -> np.ndarray:
        """Return a mask of the `ids` that are marked as processed."""
        keys = _compute_page_keys(ids)
        pages = np.searchsorted(self.page_keys, keys).clip(max=len(self.page_keys) - 1)
        offsets, bit_masks = _locate_bits(ids)
        is_tracked = (self.page_keys[pages] == keys) & (ids.batch_numbers > 0)
        return is_tracked & (self.bitmap[pages, offsets] & bit_masks != 0)

    def mark_processed(
        self, ids: DecisionIds, rewards: np.ndarray, rankings: np.ndarray | None = None
    ) -> None:
        """Add `ids`, which must not be processed, and count `rewards` in `lift`."""
        self.processed_count += len(rewards)
        self.lift.add_rewards(rewards, ids.held_out, ids.holdout_fractions, rankings)
        # A restored backup receives batches that were issued after it was made.
        self.batch_count = max(self.batch_count, int(ids.batch_numbers.max()))
        ids = ids[(ids.batch_numbers > 0) & ~self.is_expired(ids)]
        page_count = len(self.page_keys)
        is_used = self.page_keys > 0
        new_keys = _compute_page_keys(ids)
        keys = np.union1d(self.page_keys[is_used], new_keys)
        keys = np.pad(keys, (max(0, page_count - len(keys)), 0))
        bitmap = np.zeros((len(keys), self.bitmap.shape[1]), np.uint8)
        bitmap[np.searchsorted(keys, self.page_keys[is_used])] = self.bitmap[is_used]
        offsets, bit_masks = _locate_bits(ids)
        np.bitwise_or.at(bitmap, (np.searchsorted(keys, new_keys), offsets), bit_masks)
        if len(keys) > page_count:
            self.last_evicted_key = int(keys[-page_count - 1])
        self.page_keys = keys[-page_count:]
        self.bitmap = bitmap[-page_count:]


def _compute_page_keys(ids: DecisionIds) -> np.ndarray:
    return ids.batch_keys << 16 | ids.row_indices // PAGE_SIZE


def _locate_bits(ids: DecisionIds) -> tuple[np.ndarray, np.ndarray]:
    """Return each decision's byte offset in its page, and its bit mask in that byte."""
    return ids.row_indices % PAGE_SIZE // 8, (1 << ids.row_indices % 8).astype(np.uint8)
