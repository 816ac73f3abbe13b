"""Decision ids, which are unique without coordination between processes.

An id is a letter, which makes spreadsheets treat it as text, and two 64-bit words in hexadecimal:

    batch number (24 bits), tag (24), holdout fraction (15), held out (1) | row (32), checksum (32)

The tag is random, so two batches with the same number differ, as after a backup is restored. Single
requests have the batch number 0, and each worker counts from a random tag and row. The checksum
covers the other fields and the agent id, so an altered id or another agent's id is rejected.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..data.parsing.columns import Column, extract_text

# A holdout fraction is stored as a multiple of 1 / HOLDOUT_RESOLUTION.
HOLDOUT_RESOLUTION = 10_000
TAG_BITS = 24
_PREFIX = "d"
_DIGIT_COUNT = 32


@dataclass(frozen=True)
class DecisionIds:
    """An array of decision ids.

    Attributes:
        headers: The first word of each id, shape (n_decisions,).
        row_indices: Each decision's index in its batch, shape (n_decisions,).
    """

    headers: np.ndarray
    row_indices: np.ndarray

    @classmethod
    def from_fields(cls, batch_keys: Any, row_indices: Any, holdouts: Any, held_out: Any) -> Self:
        """Create ids from their fields, each a scalar or of shape (n_decisions,)."""
        fractions = np.rint(np.asarray(holdouts) * HOLDOUT_RESOLUTION).astype(np.uint64)
        headers = np.asarray(batch_keys, np.uint64) << 16 | fractions << 1
        return cls(headers | np.asarray(held_out, bool), np.asarray(row_indices, np.uint64))

    @classmethod
    def from_frame(cls, decisions: pd.DataFrame) -> Self:
        """Create the ids of rows of the decision store."""
        names = ["batch_key", "row_index", "holdout", "held_out"]
        return cls.from_fields(*(decisions[name].to_numpy() for name in names))

    @classmethod
    def from_column(cls, column: Column, agent_id: int) -> Self:
        """Parse `column`, and raise ValueError unless the agent `agent_id` issued every id."""
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(extract_text(column.series)))
        matches = pc.match_substring_regex(texts, f"^{_PREFIX}[0-9a-f]{{{_DIGIT_COUNT}}}$")
        is_malformed = ~matches.fill_null(False).to_numpy()
        column.raise_for_invalid_rows(is_malformed, "is not an id that `decide` wrote")
        data = bytes.fromhex("".join(pc.utf8_slice_codeunits(texts, 1).to_pylist()))
        headers, trailers = np.frombuffer(data, ">u8").astype(np.uint64).reshape(-1, 2).T
        ids = cls(headers, trailers >> 32)
        is_invalid = ids.compute_checksums(agent_id) != trailers % 2**32
        column.raise_for_invalid_rows(is_invalid, "was altered, or was issued by another agent")
        return ids

    def to_strings(self, agent_id: int) -> list[str]:
        """Return the text form of each id."""
        trailers = self.row_indices << 32 | self.compute_checksums(agent_id)
        data = np.column_stack([self.headers, trailers]).astype(">u8").tobytes()
        return [_PREFIX + digits for digits in data.hex(" ", _DIGIT_COUNT // 2).split()]

    def compute_shuffled_order(self) -> np.ndarray:
        """Return a pseudo-random permutation that depends on the row indices alone."""
        return np.argsort(_mix_bits(self.row_indices + np.uint64(1)), kind="stable")

    def compute_checksums(self, agent_id: int) -> np.ndarray:
        """Return each id's 32-bit checksum, shape (n_decisions,)."""
        return _mix_bits(_mix_bits(self.headers ^ np.uint64(agent_id)) + self.row_indices) >> 32

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.headers[index], self.row_indices[index])

    @property
    def batch_numbers(self) -> np.ndarray:
        return self.batch_keys >> TAG_BITS

    @property
    def batch_keys(self) -> np.ndarray:
        """The batch number and the tag, as one 48-bit integer."""
        return self.headers >> 16

    @property
    def holdout_fractions(self) -> np.ndarray:
        """Each decision's probability of being held out."""
        return (self.headers % 2**16 >> 1) / HOLDOUT_RESOLUTION

    @property
    def held_out(self) -> np.ndarray:
        return self.headers % 2 == 1


def round_holdout(holdout: float) -> float:
    """Return `holdout` at the resolution of an id, or raise ValueError if it is out of range."""
    if holdout != 0 and not (minimum := 1 / HOLDOUT_RESOLUTION) <= holdout <= 1:
        raise ValueError(f"--holdout must be 0, or from {minimum} to 1; got {holdout:g}")
    return round(holdout * HOLDOUT_RESOLUTION) / HOLDOUT_RESOLUTION


def _mix_bits(words: np.ndarray) -> np.ndarray:
    """Apply the SplitMix64 finalizer. Issued ids depend on it, so it must not change."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> 31
