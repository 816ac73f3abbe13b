"""The reward distribution of each (class, arm) pair of a table environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import validate_finite_array
from ..data.parsing.values import Label, normalize_text, parse_value, validate_labels

MAX_OUTCOMES = 100


@dataclass(frozen=True)
class RewardTable:
    """A uniform distribution over a list of rewards for each class and arm.

    Attributes:
        arms: The label of each arm.
        outcomes: The rewards, of shape (n_classes, n_arms, n_outcomes), padded with zeros.
        counts: The number of outcomes before the padding, of shape (n_classes, n_arms).
    """

    arms: list[Label]
    outcomes: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_payoffs(cls, payoffs: Any, classes: Sequence[Label]) -> "RewardTable":
        """Create the table for `classes`.

        Args:
            payoffs: `{arm: {class: a reward, or a list of equally likely rewards}}`. None creates
                one arm per class, with a reward of 1 for that class and 0 for the others.
            classes: The class names, in the order of axis 0.
        """
        if payoffs is None:
            identity = np.eye(len(classes))
            return cls(list(classes), identity[..., None], np.ones(identity.shape, int))
        if not isinstance(payoffs, Mapping) or len(payoffs) < 2:
            raise ValueError(f"payoffs must map two or more arms to their payoffs, got {payoffs!r}")
        arms = validate_labels("the arms in payoffs", payoffs)
        table = [_parse_arm_payoffs(arm, payoffs[arm], classes) for arm in arms]
        counts = np.array([[len(values) for values in row] for row in table]).T
        outcomes = np.zeros((*counts.shape, counts.max()))
        for label, arm in np.ndindex(counts.shape):
            outcomes[label, arm, : counts[label, arm]] = table[arm][label]
        return cls(arms, outcomes, counts)

    def select_rewards(self, labels: np.ndarray, arms: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Return the outcomes that uniform `draws` in [0, 1) select. The arguments broadcast."""
        return self.outcomes[labels, arms, (draws * self.counts[labels, arms]).astype(int)]


def _parse_arm_payoffs(arm: Label, row: Any, classes: Sequence[Label]) -> list[np.ndarray]:
    """Return the outcomes of `arm` for each of `classes`, from the mapping `row`."""
    # TOML keys are always strings, so "1" must match the class 1.
    key = parse_value if len(set(map(parse_value, classes))) == len(classes) else normalize_text
    values = {key(name): value for name, value in row.items()} if isinstance(row, Mapping) else {}
    if set(values) != set(map(key, classes)) or len(values) != len(row):
        raise ValueError(
            f"payoffs[{arm!r}] must map each of the classes {list(classes)} to a payoff, "
            f"got {row!r}"
        )
    return [_parse_outcomes(f"payoffs[{arm!r}][{name!r}]", values[key(name)]) for name in classes]


def _parse_outcomes(name: str, value: Any) -> np.ndarray:
    outcomes = np.atleast_1d(validate_finite_array(name, value))
    if outcomes.ndim != 1 or not 1 <= len(outcomes) <= MAX_OUTCOMES:
        raise ValueError(f"{name} must be a number or 1 to {MAX_OUTCOMES} numbers, got {value!r}")
    return outcomes
