"""Serving single requests from a copy of the agent in memory, without the agent's lock."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import columns
from .agent_file import AgentFile
from .candidates import build_action_masks, format_action_masks, select_available_arms
from .contexts import serialize_row
from .decisions import list_column_names
from .drawing import DrawRequest, draw_decisions
from .ids import TAG_BITS, DecisionIds
from .journal import JournalWriter
from .rankings import format_rankings, validate_top_k
from .row_rules import get_column, parse_row_rules
from .rules import Rules, describe_rules

_ROW_BITS = 32


class RequestOptions(NamedTuple):
    """The options of `ServingSession.choose_arm`, with its `arms` and `exclude` as lists."""

    holdout: float
    included: list[Any] | None
    excluded: list[Any]
    mask: str | None
    top_k: int | None
    explain: bool


class RequestWorker:
    """The state of one process. It reloads the agent whenever its file is replaced."""

    def __init__(self, path: Path, own_code: Mapping[str, Any]) -> None:
        self._path = path
        self._own_code = own_code
        self._lock = threading.Lock()
        self._journal = JournalWriter(path)
        # The tag and the row of the latest id. The top bit is clear, so it cannot overflow.
        self._counter = secrets.randbits(TAG_BITS + _ROW_BITS - 1)
        self._file_version: tuple[int, ...] = ()

    def serve_request(
        self, context: Mapping[Any, Any], options: RequestOptions
    ) -> list[dict[str, Any]]:
        """Decide for `context`, write the journal, and return the rows of a decision file."""
        holdout, included, excluded, mask, top_k, explain = options
        with self._lock:
            stored = self._load_if_changed()
            schema = stored.schema
            features = schema.encode(context)
            if stored.rules.has_limits:
                limits = Rules(capacities=stored.rules.capacities, budget=stored.rules.budget)
                raise ValueError(
                    f"{self._path.name} is served with {describe_rules(limits, schema)}, and a "
                    f"single request cannot keep to a batch's limits: use choose_arms, or set each "
                    f"limit to math.inf with update_rules"
                )
            available = select_available_arms(stored, included, excluded)
            column = None if mask is None else get_column(context, mask, "it is named by mask=")
            masks = build_action_masks(stored, available, column, 1, explain)
            top_k = validate_top_k(stored, top_k, masks, column, explain)
            row_rules = parse_row_rules(stored, context, masks)
            counts = self._request_counts
            request = DrawRequest(features[None], masks, row_rules, holdout, explain, top_k, counts)
            drawn, explanations = draw_decisions(stored, request)
            batch_key, first_row = divmod(self._counter + 1, 2**_ROW_BITS)
            row_indices = range(first_row, first_row + (top_k or 1))
            self._counter += len(row_indices)
            shared: dict[str, Any] = {
                "batch_key": batch_key,
                "time": time.time_ns() // 1000,
                "context": serialize_row(schema, context, features),
            }
            decisions: list[dict[str, Any]] = [
                {name: values.item(slot) for name, values in drawn.items()}
                | shared
                | {"row_index": row_index}
                for slot, row_index in enumerate(row_indices)
            ]
            self._journal.append_decisions(stored.index.agent_id, decisions)
            counts[decisions[0].get("group_name", "")] += 1
        ids = DecisionIds.from_fields(batch_key, row_indices, drawn["holdout"], drawn["held_out"])
        values = [
            [schema.arms[arm] for arm in drawn["arm"]],
            drawn["propensity"].tolist(),
            drawn["held_out"].tolist(),
            ids.to_strings(stored.index.agent_id),
            [None] * len(decisions),
            format_action_masks(drawn["mask"].tolist(), schema.arms),
            [str(columns.format_times(shared["time"]))] * len(decisions),
        ]
        names = list_column_names(*columns.resolve_column_names(schema, None, None))
        added: dict[str, Any] = dict(zip(names, values, strict=True))
        added |= {name: column.tolist() for name, column in explanations.items()}
        if top_k is not None:
            added |= format_rankings(stored, ids, drawn["position"])
        rows = zip(*added.values(), strict=True)
        return [{**context, **dict(zip(added, row, strict=True))} for row in rows]

    def _load_if_changed(self) -> AgentFile:
        status = self._path.stat()
        version = status.st_ino, status.st_mtime_ns, status.st_size
        if version != self._file_version:
            self._stored = AgentFile.load(self._path, self._own_code)
            # Every worker loads the same random state, so each replaces it with fresh entropy.
            generator = self._stored.agent.rng.bit_generator
            generator.state = type(generator)(np.random.SeedSequence()).state
            self._request_counts: Counter[str] = Counter()
            self._file_version = version
        return self._stored
