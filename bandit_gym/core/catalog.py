"""The action space of arms that have features."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from .validation import validate_finite_array


class Catalog(Discrete):
    """A `Discrete` action space that carries a feature vector for each arm.

    Observations are context vectors. As for any `Discrete`, spaces of equal size compare equal.

    Args:
        arm_features: Numbers of shape (n_arms, n_features), or (n_arms,) for one feature such as a
            price. Their units do not matter, and n_features may be 0.
        seed: The seed of `sample`.

    Attributes:
        arm_features: A read-only float64 copy, of shape (n_arms, n_features).
    """

    def __init__(self, arm_features: Any, seed: int | None = None) -> None:
        self.arm_features = validate_arm_features(arm_features)
        super().__init__(len(self.arm_features), seed=seed)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Sample an arm, by `mask` or `probability` as in `Discrete`. `mask` may be boolean."""
        if isinstance(mask, np.ndarray) and mask.dtype == bool:
            mask = mask.astype(np.int8)
        return super().sample(mask, probability)

    def with_another_arm(self, features: Any) -> "Catalog":
        """Return a new catalog that ends with an arm that has `features`, shape (n_features,)."""
        feature_count = self.arm_features.shape[1]
        if features is None and feature_count:
            raise ValueError(f"a new arm of a Catalog requires features=, {feature_count} numbers")
        row = np.atleast_1d(validate_finite_array("features", [] if features is None else features))
        row = validate_finite_array("features", row, (feature_count,))
        return Catalog(np.vstack([self.arm_features, row]))

    def __repr__(self) -> str:
        return f"Catalog({self.n} arms, {self.arm_features.shape[1]} features)"

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self.arm_features.flags.writeable = False


def validate_arm_features(arm_features: Any) -> np.ndarray:
    """Return `arm_features` as a read-only float64 copy, of shape (n_arms, n_features)."""
    array = validate_finite_array("arm_features", arm_features)
    if array.ndim not in (1, 2) or not len(array):
        raise ValueError(
            f"arm_features must have shape (arms, features), with at least one arm; "
            f"got {array.shape}"
        )
    matrix = (array[:, None] if array.ndim == 1 else array).astype(np.float64, order="C")
    matrix.flags.writeable = False
    return matrix
