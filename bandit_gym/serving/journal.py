"""Journals of single requests. Each worker appends to its own, so no request waits for a lock."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..core import validate_format_version
from .files import JOURNAL_INFIX, list_journals, share_with_writers
from .store import DecisionStore

FORMAT_VERSION = 1
_HOUR = 3600 * 10**6


class JournalWriter:
    """Appends decisions to one JSON Lines file for each hour. It is not thread-safe."""

    def __init__(self, agent_path: Path) -> None:
        self._agent_path = agent_path
        self._name = os.urandom(8).hex()

    def append_decisions(self, agent_id: int, decisions: list[dict[str, Any]]) -> None:
        """Write one request's `decisions`, which are rows of the store without their `batch`."""
        hour = decisions[0]["time"] // _HOUR
        path = Path(f"{self._agent_path}{JOURNAL_INFIX}{hour}-{self._name}.jsonl")
        header = {"format": FORMAT_VERSION, "agent_id": agent_id}
        lines = "".join(json.dumps(header | decision) + "\n" for decision in decisions)
        try:
            if not path.exists():
                share_with_writers(path, self._agent_path)
            with path.open("ab") as file:
                file.write(lines.encode())
        except BaseException:
            self._name = os.urandom(8).hex()  # No line may follow an incomplete one.
            raise


def import_journals(agent_path: Path, store: DecisionStore, agent_id: int, revision: int) -> None:
    """Copy the journals' new, complete lines to `store`, in a batch for each UTC day."""
    # The agent may have learned earlier requests through a store that is now missing.
    start_time = store.get_value("SELECT value FROM settings WHERE name = 'start'")
    for path in list_journals(agent_path):
        offset = _get_imported_size(store, path)
        with path.open("rb") as file:
            file.seek(offset)
            content = file.read()
        content = content[: content.rfind(b"\n") + 1]
        if not content:
            continue
        try:
            frame = pd.DataFrame(json.loads(b"[%b]" % b",".join(content.splitlines())))
        except ValueError as error:
            raise ValueError(f"the request journal {path} is damaged: {error}") from None
        validate_format_version(path.name, int(frame.pop("format").max()), FORMAT_VERSION)
        frame = frame[(frame.pop("agent_id") == agent_id) & (frame.time > start_time)]
        store.insert_decisions(frame.assign(batch=-(frame.time // (24 * _HOUR))), revision)
        store.execute(
            "REPLACE INTO journals VALUES (?, ?)", (_get_key(path), offset + len(content))
        )
    names = json.dumps(list(map(_get_key, list_journals(agent_path))))
    store.execute(
        "DELETE FROM journals WHERE name NOT IN (SELECT value FROM json_each(?))", [names]
    )


def remove_imported_journals(agent_path: Path, store: DecisionStore) -> None:
    """Delete the journals that `store` has committed, and that no worker can still append to."""
    current_hour = time.time_ns() // 1000 // _HOUR
    for path in list_journals(agent_path):
        if int(_get_key(path).partition("-")[0]) < current_hour - 1:
            with suppress(OSError):
                if b"\n" not in path.read_bytes()[_get_imported_size(store, path) :]:
                    path.unlink()


def _get_key(path: Path) -> str:
    """Return the journal's hour and worker, which do not change if the agent is renamed."""
    return path.stem.rpartition(JOURNAL_INFIX)[2]


def _get_imported_size(store: DecisionStore, path: Path) -> int:
    return store.get_value("SELECT byte_count FROM journals WHERE name = ?", _get_key(path)) or 0
