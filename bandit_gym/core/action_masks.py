"""The available arms of each logged sample, stored without a samples × arms array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .validation import validate_array_size, validate_finite_array, validate_integer

_CHUNK_SIZE = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class ActionMasks:
    """A read-only boolean matrix of shape (n_samples, n_arms): True where an arm is available.

    A pattern is a list of available arms, and samples can share one. Indexing and `np.asarray`
    return dense booleans. Create an instance with `from_dense` or `from_candidates`.

    Attributes:
        n_arms: The number of columns.
        offsets: Pattern i is `arm_indices[offsets[i] : offsets[i + 1]]`. Shape (n_patterns + 1,).
        arm_indices: The concatenated patterns, each in strictly ascending order.
        pattern_indices: Each sample's pattern, shape (n_samples,).
    """

    n_arms: int
    offsets: np.ndarray
    arm_indices: np.ndarray
    pattern_indices: np.ndarray

    def __post_init__(self) -> None:
        for array in (self.offsets, self.arm_indices, self.pattern_indices):
            array.flags.writeable = False

    @classmethod
    def from_dense(cls, masks: Any) -> Self:
        """Compress `masks`, booleans of shape (n_samples, n_arms), to their distinct rows."""
        array = validate_finite_array("masks", masks, low=0, high=1)
        if array.ndim != 2 or not array.shape[1]:
            raise ValueError(f"masks must have shape (rows, arms), got {array.shape}")
        if array.dtype != bool and (array % 1).any():
            raise ValueError("masks must hold booleans, got fractions")
        packed = np.ascontiguousarray(np.packbits(array.astype(bool, copy=False), axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first_rows, pattern_indices = np.unique(keys, return_index=True, return_inverse=True)
        patterns = [np.flatnonzero(array[row]) for row in first_rows]
        return cls.from_candidates(patterns, array.shape[1]).select_rows(pattern_indices)

    @classmethod
    def from_candidates(cls, candidates: Sequence[Any] | np.ndarray, n_arms: int) -> Self:
        """Create masks from each sample's available arm indices, in any order.

        Args:
            candidates: One list per sample, or an integer array of shape (n_samples, n_candidates).
            n_arms: The total number of arms.
        """
        n_arms = validate_integer("n_arms", n_arms, 1)
        dtype = np.min_scalar_type(n_arms)

        def sort_arms(arms: Any) -> np.ndarray:
            array = validate_finite_array("candidates", arms, low=0, high=n_arms - 1)
            if array.size and array.dtype.kind not in "iu":
                raise ValueError(f"candidates must hold arm indices, got dtype {array.dtype}")
            array = np.sort(array.astype(dtype))
            if (array[..., 1:] == array[..., :-1]).any():
                raise ValueError("candidates must not repeat an arm within a sample")
            return array

        if isinstance(candidates, np.ndarray) and candidates.ndim == 2:
            offsets = np.arange(len(candidates) + 1) * candidates.shape[1]
            arm_indices = sort_arms(candidates).ravel()
        else:
            offsets = np.cumsum([0, *map(len, candidates)])
            arm_indices = np.concatenate([np.zeros(0, dtype), *map(sort_arms, candidates)])
        return cls(n_arms, offsets, arm_indices, np.arange(len(candidates)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_arms

    @property
    def arm_counts(self) -> np.ndarray:
        """The number of available arms of each sample, shape (n_samples,)."""
        return np.diff(self.offsets)[self.pattern_indices]

    @cached_property
    def is_sparse(self) -> bool:
        """Whether no sample has over a tenth of the arms, so that lists are faster than rows."""
        return bool(np.diff(self.offsets).max(initial=0) * 10 <= self.n_arms)

    def count_available_rows(self) -> np.ndarray:
        """Return the number of samples for which each arm is available, shape (n_arms,)."""
        repeats = np.bincount(self.pattern_indices, minlength=len(self.offsets) - 1)
        counts = np.zeros(self.n_arms, np.int64)
        for start in range(0, len(repeats), _CHUNK_SIZE):
            offsets = self.offsets[start : start + _CHUNK_SIZE + 1]
            weights = repeats[start : start + _CHUNK_SIZE].repeat(np.diff(offsets))
            np.add.at(counts, self.arm_indices[offsets[0] : offsets[-1]], weights)
        return counts

    def list_patterns(self) -> list[np.ndarray]:
        """Return the arm indices of each pattern."""
        return np.split(self.arm_indices, self.offsets[1:])[:-1]

    def select_rows(self, indices: Any) -> Self:
        """Return the masks of the samples at `indices`: a slice, index array or boolean mask."""
        used, pattern_indices = np.unique(self.pattern_indices[indices], return_inverse=True)
        if len(used) == len(self.offsets) - 1:
            return type(self)(self.n_arms, self.offsets, self.arm_indices, pattern_indices)
        lengths = np.diff(self.offsets)[used]
        offsets = np.append(0, lengths.cumsum())
        positions = np.repeat(self.offsets[used] - offsets[:-1], lengths)
        positions += np.arange(offsets[-1])
        return type(self)(self.n_arms, offsets, self.arm_indices[positions], pattern_indices)

    def reindex_arms(self, new_indices: np.ndarray, n_arms: int) -> Self:
        """Return masks of `n_arms` columns, in which `new_indices` maps each arm; -1 removes it."""
        patterns = [np.setdiff1d(new_indices[arms], [-1]) for arms in self.list_patterns()]
        return self.from_candidates(patterns, n_arms).select_rows(self.pattern_indices)

    def restrict_arms(self, available: np.ndarray) -> Self:
        """Return the masks without the arms that are false in `available`, of shape (n_arms,)."""
        is_kept = available[self.arm_indices]
        offsets = np.append(0, is_kept.cumsum())[self.offsets]
        return type(self)(self.n_arms, offsets, self.arm_indices[is_kept], self.pattern_indices)

    def is_available(self, arms: np.ndarray | int) -> np.ndarray:
        """Return whether `arms`, one in all or one per sample, are available: (n_samples,)."""
        if np.ndim(arms):
            return self._search_patterns(self.pattern_indices, arms)
        return self._search_patterns(np.arange(len(self.offsets) - 1), arms)[self.pattern_indices]

    def __len__(self) -> int:
        return len(self.pattern_indices)

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        indices = np.asarray(self.pattern_indices[rows])
        if not indices.ndim:  # Replay asks for one row at a time.
            mask = np.zeros(self.n_arms, bool)
            mask[self.arm_indices[self.offsets[indices] : self.offsets[indices + 1]]] = True
            return mask[*columns]
        used, inverse = np.unique(indices, return_inverse=True)
        masks = type(self)(self.n_arms, self.offsets, self.arm_indices, used).select_rows(...)
        validate_array_size("the dense masks", len(masks), self.n_arms)
        patterns = np.zeros(masks.shape, bool)
        patterns[np.repeat(np.arange(len(masks)), masks.arm_counts), masks.arm_indices] = True
        if isinstance(rows, slice) and columns:
            return patterns[:, *columns][inverse]
        return patterns[inverse.reshape(indices.shape), *columns]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        validate_array_size("the dense masks", *self.shape)
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"ActionMasks({len(self)} rows, {self.n_arms} arms)"

    def __reduce__(self) -> tuple[Any, ...]:
        # Default pickling would make the arrays writeable.
        return type(self), (self.n_arms, self.offsets, self.arm_indices, self.pattern_indices)

    def _search_patterns(self, patterns: np.ndarray, arms: np.ndarray | int) -> np.ndarray:
        """Return whether each of `patterns` contains its arm, by a vectorized binary search."""
        low = self.offsets[patterns]
        high = self.offsets[patterns + 1]
        is_found = np.zeros(len(patterns), bool)
        while (is_active := low < high).any():
            middle = (low + high) // 2
            values = self.arm_indices.take(middle, mode="clip")
            is_found |= is_active & (values == arms)
            low = np.where(is_active & (values <= arms), middle + 1, low)
            high = np.where(is_active & (values >= arms), middle, high)
        return is_found
