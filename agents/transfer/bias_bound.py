"""The bias bound V, for agents that need one."""

from typing import Any

import numpy as np

from bandit_gym import NotApplicableError, OfflineDataset
from bandit_gym.core import validate_finite_array

from ..core.agent import Agent


def resolve_bias_bound(
    agent: Agent, dataset: OfflineDataset, bias_bound: Any, coordinate_count: int
) -> np.ndarray:
    """Return `bias_bound`, or the dataset's bound if it is None, as a float64 array.

    The result is a scalar, or has `coordinate_count` entries, one for each coordinate of θ. It is 0
    for an empty dataset without a bound.

    Raises:
        NotApplicableError: If `dataset` has samples and neither bound is specified.
        ValueError: If the bound is negative, is not finite or has another size.
    """
    bound = dataset.bias_bound if bias_bound is None else bias_bound
    if bound is None and len(dataset):
        raise NotApplicableError(
            f"{type(agent).__name__} needs a bias bound, and offline_dataset.bias_bound is None: "
            f"pass bias_bound=, or use an agent that needs none, such as AdaptiveTransfer"
        )
    bound = validate_finite_array("bias_bound", 0.0 if bound is None else bound, low=0)
    if bound.ndim and bound.size != coordinate_count:
        raise ValueError(
            f"bias_bound must be a scalar or have one entry for each of θ's {coordinate_count} "
            f"coordinates, got shape {bound.shape}"
        )
    return bound.astype(np.float64)
