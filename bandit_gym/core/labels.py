"""Lookup of arms and categories by label."""

from collections.abc import Hashable, Iterable
from typing import Any


def build_label_index(
    labels: Iterable[Hashable], *, mark_ambiguous: bool = False
) -> dict[Any, int]:
    """Return a mapping from each label to its index.

    Args:
        labels: The labels in order, normalized as the values to look up will be.
        mark_ambiguous: Whether a repeated label maps to -1. Otherwise it maps to its last index.
    """
    label_index: dict[Any, int] = {}
    for index, label in enumerate(labels):
        label_index[label] = -1 if mark_ambiguous and label in label_index else index
    return label_index
