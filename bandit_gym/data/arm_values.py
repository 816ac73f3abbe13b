"""Numbers that users give for named arms, such as costs and capacities."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core import validate_number
from .labels import find_arm_indices
from .parsing.values import Label, format_names


def resolve_arm_values(option: str, arms: list[Label], values: Any) -> dict[int, Any]:
    """Return the mapping `values`, which `option` gave by arm name, by index in `arms`."""
    if not isinstance(values, Mapping):
        raise TypeError(f"{option} must be a mapping from arms to numbers, got {values!r}")
    resolved = {}
    for name, index in zip(values, find_arm_indices(arms, list(values)), strict=True):
        if index < 0:
            raise ValueError(f"{option}: {name!r} is not among the arms {format_names(arms)}")
        if index in resolved:
            raise ValueError(f"{option} names the arm {arms[index]!r} twice")
        resolved[index] = values[name]
    return resolved


def resolve_arm_costs(arms: list[Label], arm_cost: Mapping[Any, float] | None) -> np.ndarray:
    """Return each arm's cost, shape (n_arms,). An arm that `arm_cost` does not name costs 0."""
    costs = np.zeros(len(arms))
    if arm_cost is not None:
        for index, cost in resolve_arm_values("--arm-cost", arms, arm_cost).items():
            costs[index] = validate_number(f"--arm-cost of {arms[index]!r}", cost, 0)
    return costs
