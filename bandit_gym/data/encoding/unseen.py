"""Counts of the categories that occur at serving time but not in the log."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..parsing.values import normalize_text

# Bounds the memory of a long-running server: further values are counted under OVERFLOW_KEY.
MAX_TRACKED_VALUES = 100
OVERFLOW_KEY = "…"


@dataclass
class UnseenCategories:
    """The values that matched no category. It is falsy if empty, and `str` gives a report.

    Attributes:
        counts: For each column name, the number of occurrences of each value.
    """

    counts: dict[str, Counter[str]] = field(default_factory=dict)

    def add_value(self, column_name: str, value: Any, count: int = 1) -> None:
        """Record `count` occurrences of `value` in the column `column_name`."""
        counts = self.counts.setdefault(column_name, Counter())
        key = normalize_text(value)[:80]
        counts[key if key in counts or len(counts) < MAX_TRACKED_VALUES else OVERFLOW_KEY] += count

    def __bool__(self) -> bool:
        return bool(self.counts)

    def __str__(self) -> str:
        return "\n".join(
            f"Unseen categories in {column_name!r}: {counts.total():,} "
            f"({', '.join(f'{value!r} × {count:,}' for value, count in counts.most_common(5))}"
            f"{', …' * (len(counts) > 5)})"
            for column_name, counts in self.counts.items()
        )
