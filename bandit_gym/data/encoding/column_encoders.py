"""Encoders from one column to its features, for a whole table and for a single value."""

from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from ...core import build_label_index
from ..parsing.columns import Column
from ..parsing.notation import DecimalMark, Notation
from ..parsing.values import (
    YES_NO_VALUES,
    ParsedValue,
    canonicalize_value,
    is_int_or_float,
    is_number,
    normalize_label_text,
    parse_duration,
    parse_value,
)

# Bounds the observation space, and limits an outlier's influence on a model.
MAX_Z_SCORE = 10.0
MAX_CATEGORIES = 100
MAX_RARE_CATEGORIES = 50_000
# An outlier is this many times farther from the median than every inlier.
_OUTLIER_DISTANCE_RATIO = 10
# Outliers are excluded from the mean and scale if they inflate the scale by this factor.
_OUTLIER_STD_RATIO = 5


class FrozenModel(BaseModel):
    """A validated, immutable value with a JSON form. A field's alias is its stored key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NumericEncoder(FrozenModel):
    """A clipped z-score with mean imputation, and an indicator if the log had missing values."""

    kind: Literal["numeric"] = "numeric"
    column: str
    mean: float
    scale: PositiveFloat
    has_missing_indicator: bool = Field(alias="flags_missing")
    decimal_mark: DecimalMark | None = Field(default=None, alias="decimal")

    @classmethod
    def fit(cls, column: Column, numbers: np.ndarray) -> Self:
        """Fit the mean and scale to the inliers of `numbers`, of shape (n_rows,)."""
        observed = numbers[~np.isnan(numbers)]
        inliers = _remove_outliers(observed)
        # A rare binary feature has a small standard deviation, and scaling would amplify it.
        is_unscaled = inliers.min() == inliers.max() or ((inliers == 0) | (inliers == 1)).all()
        return cls(
            column=column.name,
            mean=inliers.mean(),
            scale=1.0 if is_unscaled else inliers.std() or 1.0,
            flags_missing=len(observed) < len(numbers),
            decimal=column.decimal_mark,
        )

    @cached_property
    def feature_names(self) -> list[str]:
        return [self.column] + [f"{self.column} missing"] * self.has_missing_indicator

    @cached_property
    def notation(self) -> Notation | None:
        """The notation of new numeric text whose source has no notation of its own."""
        if self.decimal_mark == ",":
            return Notation(has_decimal_commas=True, has_ambiguous_points=True)
        return Notation(".") if self.decimal_mark else None

    @property
    def is_binary(self) -> bool:
        return self.scale == 1 and 0 <= self.mean <= 1

    def encode_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Encode `numbers` of shape (n_rows,) as float32 of shape (n_rows, n_features)."""
        block = np.empty((len(numbers), len(self.feature_names)), np.float32)
        is_missing = np.isnan(numbers)
        block[:, 0] = np.clip((numbers - self.mean) / self.scale, -MAX_Z_SCORE, MAX_Z_SCORE)
        block[is_missing, 0] = 0
        block[:, 1:] = is_missing[:, None]
        return block

    def encode_value(self, value: Any, vector: np.ndarray, offset: int) -> bool:
        """Write the features of `value` to `vector` at `offset`; return True: it is recognized."""
        number: Any = parse_value(value)
        if self.decimal_mark and isinstance(value, str):
            column = Column(self.column, pd.Series([value]), self.notation)
            number = parse_value(column.parse_numbers()[0])
        elif isinstance(number, str):
            number = parse_duration(YES_NO_VALUES.get(number, number) if self.is_binary else number)
        if is_number(number):
            vector[offset] = min(max((number - self.mean) / self.scale, -MAX_Z_SCORE), MAX_Z_SCORE)
        elif number is not None:
            raise ValueError(f"{self.column!r} must be a finite number or None, got {value!r}")
        elif self.has_missing_indicator:
            vector[offset + 1] = 1
        return True


class CategoricalEncoder(FrozenModel):
    """A one-hot encoding of the most frequent values, including missing. Others encode as zeros.

    Distinct codes that parse as the same number, such as `1.1` and `1.10`, are stored as text.
    `rare_categories` are the other logged values, which must not be reported as unseen.
    """

    kind: Literal["categorical"] = "categorical"
    column: str
    categories: tuple[ParsedValue, ...]
    rare_categories: tuple[ParsedValue, ...] = ()

    @classmethod
    def fit(cls, column: Column) -> Self:
        """Select the `MAX_CATEGORIES` most frequent values of `column`."""
        values = list(zip(column.unique_values, column.parsed_values, strict=True))
        texts_by_number: dict[ParsedValue, set[str]] = {}
        for raw, parsed in values:
            if isinstance(raw, str) and is_int_or_float(parsed):
                texts_by_number.setdefault(parsed, set()).add(normalize_label_text(raw))
        counts: Counter[ParsedValue] = Counter()
        for (raw, parsed), count in zip(values, np.bincount(column.codes).tolist(), strict=True):
            if parsed not in (np.inf, -np.inf):  # JSON cannot represent infinity.
                is_ambiguous = len(texts_by_number.get(parsed, ())) > 1
                counts[normalize_label_text(raw) if is_ambiguous else parsed] += count
        ranked = sorted(counts, key=lambda value: (-counts[value], str(value)))
        return cls(
            column=column.name,
            categories=tuple(sorted(ranked[:MAX_CATEGORIES], key=str)),
            rare_categories=tuple(ranked[MAX_CATEGORIES:][:MAX_RARE_CATEGORIES]),
        )

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            f"{self.column} missing" if value is None else f"{self.column} = {value}"
            for value in self.categories
        ]

    @cached_property
    def index_by_value(self) -> dict[ParsedValue, int]:
        return build_label_index(self.categories)

    @cached_property
    def index_by_canonical_value(self) -> dict[Any, int]:
        return {canonicalize_value(value): index for value, index in self.index_by_value.items()}

    @cached_property
    def rare_encoder(self) -> "CategoricalEncoder":
        return CategoricalEncoder(column=self.column, categories=self.rare_categories)

    def is_rare(self, raw: Any, parsed: ParsedValue) -> bool:
        """Return whether a value in `raw` and `parsed` form was logged, but has no indicator."""
        return bool(self.rare_categories) and self.rare_encoder.find_category(raw, parsed) >= 0

    def find_category(self, raw: Any, parsed: ParsedValue) -> int:
        """Return the index of the category of a value in `raw` and `parsed` form, or -1."""
        index = self.index_by_value.get(parsed)
        if index is None and is_int_or_float(parsed):
            index = self.index_by_value.get(normalize_label_text(raw))
        if index is None:
            return self.index_by_canonical_value.get(canonicalize_value(parsed), -1)
        return index

    def encode_column(self, column: Column) -> np.ndarray:
        """Encode `column` as boolean indicators of shape (n_rows, n_categories)."""
        indices = map(self.find_category, column.unique_values, column.parsed_values)
        row_indices = column.broadcast_to_rows(indices, np.int16)
        return row_indices[:, None] == np.arange(len(self.categories), dtype=np.int16)

    def encode_value(self, value: Any, vector: np.ndarray, offset: int) -> bool:
        """Write the indicator of `value` to `vector` at `offset`; return False if it is unseen."""
        parsed = parse_value(value)
        if (index := self.find_category(value, parsed)) >= 0:
            vector[offset + index] = 1
        return index >= 0 or parsed is None or self.is_rare(value, parsed)


def _remove_outliers(numbers: np.ndarray) -> np.ndarray:
    """Return `numbers` without the entry errors and sentinels (999999) that inflate the scale.

    Only values beyond a gap in the distances to the median are removed, so a heavy tail is kept.
    """
    ordered = np.sort(numbers)
    quartile_indices = np.linspace(0, len(ordered) - 1, 5).round().astype(int)
    minimum, lower, median, upper, maximum = ordered[quartile_indices]
    max_distance = max(median - minimum, maximum - median)
    if max_distance <= _OUTLIER_DISTANCE_RATIO * min(median - lower, upper - median):
        return numbers
    distances = np.sort(abs(ordered - median))
    is_gap = (distances[1:] > _OUTLIER_DISTANCE_RATIO * distances[:-1]) & (distances[:-1] > 0)
    for inlier_count in np.flatnonzero(is_gap) + 1:
        if inlier_count < max(10, len(numbers) / 2):
            continue
        is_inlier = abs(numbers - median) <= distances[inlier_count - 1]
        inliers = numbers[is_inlier]
        are_rare = len(numbers) - len(inliers) <= 0.05 * len(numbers)
        are_sentinels = len(np.unique(numbers[~is_inlier])) <= 3 and len(np.unique(inliers)) > 10
        if (are_rare or are_sentinels) and numbers.std() > _OUTLIER_STD_RATIO * inliers.std() > 0:
            return inliers
    return numbers
