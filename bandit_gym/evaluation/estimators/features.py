"""The inputs of the nuisance models, and batches that bound the size of rows × arms arrays."""

from collections.abc import Iterator

import numpy as np

from ...core import OfflineDataset

_MAX_MASK_FEATURES = 20
_MAX_POSITION_FEATURES = 5
_MAX_BATCH_LENGTH = 20_000
_MAX_BATCH_VALUES = 2_000_000


def build_features(dataset: OfflineDataset, times: np.ndarray | None = None) -> np.ndarray:
    """Return the flattened contexts, the positions, the available arms and `times`, standardized.

    Constant features are dropped. Only the arms whose availability varies most have a feature.

    Returns:
        A float32 array of shape (n_samples, n_features).
    """
    features = dataset.contexts.reshape(len(dataset), -1)
    columns = [] if times is None else [times.astype(np.float32)]
    if dataset.positions is not None:
        columns.append(dataset.positions.astype(np.float32))
        columns += [dataset.positions == slot for slot in range(_MAX_POSITION_FEATURES)]
    if dataset.masks is not None:
        imbalances = abs(dataset.masks.count_available_rows() - len(dataset) / 2)
        arms = np.argsort(imbalances, kind="stable")[:_MAX_MASK_FEATURES]
        columns += map(dataset.masks.is_available, arms)
    features = np.column_stack([features, *columns]) if columns else features
    features = features[:, (features != features[0]).any(axis=0)]
    features = features - features.mean(axis=0, dtype=np.float64)
    return (features / features.std(axis=0)).astype(np.float32, order="C")


def iterate_batches(length: int, width: int) -> Iterator[slice]:
    """Yield slices of `range(length)` that are short enough to hold `width` values per element."""
    size = min(max(_MAX_BATCH_VALUES // width, 1), _MAX_BATCH_LENGTH)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
