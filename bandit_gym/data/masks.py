"""A column of each row's available arms: `a|b`, a list, `*` for all, or `* except a|b`.

Arrow splits the cells in chunks, so time and memory follow the number of candidates.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import ActionMasks
from .labels import ArmIndex
from .parsing.columns import Column, extract_text
from .parsing.embeddings import SEQUENCE_TYPES
from .parsing.values import Label, format_names

MASK_SEPARATOR = "|"
MASK_WILDCARD = "*"
COMPLEMENT_PREFIX = "* except "
_CHUNK_ROWS = 10_000


class _Chunk(NamedTuple):
    """Consecutive rows of a mask column, as their distinct cells.

    Attributes:
        cell_indices: Each row's cell, shape (n_rows,).
        is_complement: Whether a cell lists the arms that are not available, shape (n_cells,).
        names: The distinct names in the cells.
        name_indices: The names of all cells in sequence, shape (n_entries,).
        entry_cells: The cell of each of those, shape (n_entries,).
    """

    cell_indices: np.ndarray
    is_complement: np.ndarray
    names: list[str]
    name_indices: np.ndarray
    entry_cells: np.ndarray


def parse_action_masks(column: Column, arms: list[Label] | ArmIndex, hint: str = "") -> ActionMasks:
    """Return masks of shape (n_rows, n_arms). `hint` ends the message about an unknown name."""
    index = arms if isinstance(arms, ArmIndex) else ArmIndex(arms)
    n_arms = len(index.arms)
    known: dict[str, int] = {}
    unknown_names: list[str] = []
    is_invalid = []
    lengths: list[np.ndarray] = []
    pattern_indices = []
    dtype = np.min_scalar_type(n_arms)
    buffer = bytearray()  # It grows in place, whereas a concatenation would double the memory.
    for chunk in _split_column(column, index):
        new_names = [name for name in chunk.names if name not in known]
        known.update(zip(new_names, index.find_indices(new_names), strict=True))
        unknown_names += [name for name in new_names if known[name] < 0]
        entries = np.array([known[name] for name in chunk.names], np.int64)[chunk.name_indices]
        is_invalid.append(np.isin(chunk.cell_indices, chunk.entry_cells[entries < 0]))
        keys = np.sort(chunk.entry_cells * n_arms + entries)
        keys = keys[np.diff(keys, prepend=-2) > 0]
        if chunk.is_complement.any():
            starts = np.flatnonzero(chunk.is_complement) * n_arms
            keys = np.setxor1d(keys, np.add.outer(starts, np.arange(n_arms)), assume_unique=True)
        pattern_indices.append(chunk.cell_indices + sum(map(len, lengths)))
        lengths.append(np.diff(keys.searchsorted(np.arange(len(chunk.is_complement) + 1) * n_arms)))
        buffer += (keys % n_arms).astype(dtype).tobytes()
    column.raise_for_invalid_rows(
        np.concatenate(is_invalid),
        f"must be {MASK_WILDCARD} for all arms, or some of {format_names(index.arms, 10)} joined "
        f"by {MASK_SEPARATOR}{hint}. Unknown: {format_names(unknown_names, 10)}",
    )
    offsets = np.append(0, np.concatenate(lengths).cumsum())
    masks = ActionMasks(
        n_arms, offsets, np.frombuffer(buffer, dtype), np.concatenate(pattern_indices)
    )
    column.raise_for_invalid_rows(masks.arm_counts == 0, "leaves no arm available")
    return masks


def list_unknown_arms(column: Column, arms: list[Label]) -> list[str]:
    """Return the names in the mask `column` that are not among `arms`, in sorted order."""
    index = ArmIndex(arms)
    names = sorted({name for chunk in _split_column(column, index) for name in chunk.names})
    pairs = zip(names, index.find_indices(names), strict=True)
    return [name for name, arm in pairs if arm < 0 and name.strip()]


def _split_column(column: Column, index: ArmIndex) -> Iterator[_Chunk]:
    for start in range(0, len(column), _CHUNK_ROWS):
        series = column.series.iloc[start : start + _CHUNK_ROWS]
        if (texts := extract_text(series)).null_count:
            texts = pa.chunked_array([list(map(_format_cell, series.tolist()))])
        encoded = texts.combine_chunks().dictionary_encode()
        cells = encoded.dictionary
        is_wildcard = pc.equal(pc.utf8_trim_whitespace(cells), MASK_WILDCARD)
        has_prefix = pc.starts_with(cells, COMPLEMENT_PREFIX)
        if pc.any(has_prefix).as_py():
            remainders = pc.utf8_slice_codeunits(cells, len(COMPLEMENT_PREFIX))
            cells = pc.if_else(has_prefix, remainders, cells)
        name_lists = _split_cells(pc.if_else(is_wildcard, None, cells), index)
        entries = pc.list_flatten(name_lists).dictionary_encode()
        yield _Chunk(
            encoded.indices.to_numpy().astype(np.int64),
            pc.or_(is_wildcard, has_prefix).to_numpy(zero_copy_only=False),
            entries.dictionary.to_pylist(),
            entries.indices.to_numpy(),
            pc.list_parent_indices(name_lists).to_numpy(),
        )


def _format_cell(cell: Any) -> str:
    return MASK_SEPARATOR.join(map(str, cell)) if isinstance(cell, SEQUENCE_TYPES) else str(cell)


def _split_cells(cells: pa.Array, index: ArmIndex) -> pa.Array:
    """Return the list of names in each of `cells`, or null for a null."""
    if not (labels := index.list_labels_containing(MASK_SEPARATOR)):
        return pc.split_pattern(cells, MASK_SEPARATOR)
    # A label that contains the separator is matched whole, the longest first.
    labels = sorted(labels, key=len, reverse=True)
    pattern = re.compile(rf"({''.join(f'{re.escape(label)}|' for label in labels)}[^|]*)\|")
    texts = cells.to_pylist()
    name_lists = [
        None if text is None else pattern.findall(text + MASK_SEPARATOR) for text in texts
    ]
    return pa.array(name_lists, pa.list_(pa.string()))
