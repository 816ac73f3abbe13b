"""The available arms of a batch as a padded matrix, whose size is independent of the catalog's."""

from typing import Any, NamedTuple

import numpy as np

from .action_masks import ActionMasks


class Candidates(NamedTuple):
    """The input of a policy for a batch of requests.

    Attributes:
        observations: What the policy's hooks receive, with one entry per request.
        arms: The arm of each column, of shape (n_requests, n_columns).
        masks: Whether each column is available, shaped like `arms`.
    """

    observations: np.ndarray
    arms: np.ndarray
    masks: np.ndarray

    def select_arms(self, columns: np.ndarray) -> np.ndarray:
        """Return the arms at `columns`, which has shape (..., n_requests)."""
        return self.arms[np.arange(len(self.arms)), columns]

    def scatter_values(self, values: np.ndarray, output: np.ndarray) -> None:
        """Write the available `values`, shaped like `arms`, to `output`, (n_requests, n_arms)."""
        if self.arms.shape == output.shape and not self.arms.strides[0]:  # A column is an arm.
            output[:] = values
        else:
            output[self.masks.nonzero()[0], self.arms[self.masks]] = values[self.masks]


def pad_candidates(masks: ActionMasks, rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the arm indices of `rows` and their validity, each of shape (n_rows, n_columns).

    A row with fewer arms than the longest repeats its last arm, marked as invalid.
    """
    patterns = masks.pattern_indices[rows, None]
    starts = masks.offsets[patterns]
    ends = masks.offsets[patterns + 1]
    indices = starts + np.arange((ends - starts).max(initial=1))
    return masks.arm_indices[np.minimum(indices, ends - 1)].astype(np.int64), indices < ends


def compress_masks(masks: Any) -> ActionMasks:
    """Return dense `masks`, of shape (n_rows, n_arms), with one pattern for each row."""
    row_count, n_arms = masks.shape
    flat_indices = np.flatnonzero(masks)
    offsets = flat_indices.searchsorted(np.arange(row_count + 1) * n_arms)
    return ActionMasks(n_arms, offsets, flat_indices % n_arms, np.arange(row_count))
