"""Finished trials, in one SQLite file that stays consistent if the process is killed."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import validate_format_version

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 2
_SCHEMA = f"""
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE run (settings TEXT NOT NULL);
    CREATE TABLE trials (
        entry INTEGER, trial INTEGER, record TEXT, trust TEXT, regret BLOB, reward BLOB,
        PRIMARY KEY (entry, trial)
    );
"""

# JSON data. "entries" lists the descriptions of the trial specs; an index into it is an entry id.
# "experiments" maps each experiment name and agent label to an entry id.
RunSettings = dict[str, Any]


class TrialResult(NamedTuple):
    """A finished trial.

    Attributes:
        spec_index: The index of its trial spec in the current run.
        record: JSON data: its number, its seeds, and its totals or its error.
        regret: Cumulative regret, shape (n_steps,); empty unless the trial succeeded.
        reward: Cumulative reward, with the shape of `regret`.
        trust: Rows of a step number followed by the values of `agent.trust`.
        modules: The imported top-level modules, whose versions the result may depend on.
    """

    spec_index: int
    record: dict[str, Any]
    regret: np.ndarray = np.zeros(0)
    reward: np.ndarray = np.zeros(0)
    trust: Sequence[list[float]] = ()
    modules: Sequence[str] = ()


class ResultStore:
    """A run's `settings` and its trial results, which are read one at a time."""

    def __init__(self, database: sqlite3.Connection, path: Path | None = None) -> None:
        self._database = database
        self._path = path
        stored_version = database.execute("PRAGMA user_version").fetchone()[0]
        self.version = validate_format_version(str(path), stored_version, FORMAT_VERSION)
        self.settings = json.loads(database.execute("SELECT settings FROM run").fetchone()[0])

    @classmethod
    def create(cls, directory: Path | None, settings: RunSettings) -> "ResultStore":
        """Return a new store in `directory`, or in a temporary file if that is None."""
        path = None if directory is None else directory / FILE_NAME
        settings_json = json.dumps(settings)
        with _translate_write_errors(path, is_new=True), _connect_database(path or "") as database:
            database.executescript(f"BEGIN; {_SCHEMA}")
            database.execute("INSERT INTO run VALUES (?)", [settings_json])
        return cls(database, path)

    @classmethod
    def open(cls, directory: Path) -> "ResultStore":
        """Return the existing store in `directory`."""
        path = directory / FILE_NAME
        if not path.is_file():
            raise FileNotFoundError(f"{directory} holds no run: it has no {FILE_NAME}")
        try:
            return cls(_connect_database(path), path)
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{path} is damaged, or is not a run's results: {error}") from None

    def replace_settings(self, settings: RunSettings) -> None:
        """Store `settings`, and delete each trial that they do not include."""
        trial_counts = [entry["trials"] for entry in settings["entries"]]
        with _translate_write_errors(self._path), self._database as database:
            database.execute("UPDATE run SET settings = ?", [json.dumps(settings)])
            database.execute("DELETE FROM trials WHERE entry >= ?", [len(trial_counts)])
            database.executemany(
                "DELETE FROM trials WHERE entry = ? AND trial >= ?", enumerate(trial_counts)
            )
        self.settings = settings

    def add_result(self, entry_id: int, result: TrialResult) -> None:
        """Commit `result`, replacing any earlier result of the same trial."""
        imported = self.settings.get("imported", [])
        if new_modules := set(result.modules).difference(imported):
            self.replace_settings(self.settings | {"imported": [*imported, *sorted(new_modules)]})
        row = (
            entry_id,
            result.record["trial"],
            json.dumps(result.record),
            json.dumps(result.trust),
            result.regret.astype("<f8").tobytes(),
            result.reward.astype("<f8").tobytes(),
        )
        with _translate_write_errors(self._path), self._database as database:
            database.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?)", row)

    def read_records(self, entry_id: int) -> Iterator[dict[str, Any]]:
        """Yield the `TrialResult.record` of each stored trial, in order."""
        return map(json.loads, self._read_column("record", entry_id))

    def read_curves(self, entry_id: int, measure: str) -> Iterator[np.ndarray]:
        """Yield each trial's cumulative "regret" or "reward", shape (n_steps,) or else empty."""
        column = "x''" if (self.version, measure) == (1, "reward") else measure
        return (np.frombuffer(blob, "<f8") for blob in self._read_column(column, entry_id))

    def read_trust(self, entry_id: int) -> Iterator[np.ndarray]:
        """Yield each trial's `TrialResult.trust`, shape (n_samples, 1 + n_values) or else empty."""
        return (np.array(json.loads(text)) for text in self._read_column("trust", entry_id))

    def copy_database(self, directory: Path) -> None:
        """Write a copy of the store into `directory`."""
        path = directory / FILE_NAME
        with _translate_write_errors(path, is_new=True), closing(_connect_database(path)) as copy:
            self._database.backup(copy)

    def close(self) -> None:
        """Close the database, which deletes a temporary one."""
        self._database.close()

    def __del__(self) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _deserialize_store, (self._database.serialize(),)

    def _read_column(self, column: str, entry_id: int) -> Iterator[Any]:
        query = f"SELECT {column} FROM trials WHERE entry = ? ORDER BY trial"
        try:
            yield from (value for (value,) in self._database.execute(query, [entry_id]))
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self._path} is damaged: {error}") from None


@contextmanager
def _translate_write_errors(path: Path | None, is_new: bool = False) -> Iterator[None]:
    """Raise SQLite's errors, such as a full disk, as OSError. Delete a partial new file."""
    try:
        yield
    except sqlite3.Error as error:
        if path and is_new:
            path.unlink(missing_ok=True)
        raise OSError(f"cannot write {path or 'a temporary file of results'}: {error}") from error


def _connect_database(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, check_same_thread=False)


def _deserialize_store(data: bytes) -> ResultStore:
    database = _connect_database(":memory:")
    database.deserialize(data)
    return ResultStore(database)
