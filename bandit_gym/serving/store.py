"""The decision store: a SQLite database of decisions, rewards and revisions of the agent."""

import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core import validate_format_version
from .ids import TAG_BITS

# Item i has the statements that upgrade format version i. Append an item to change the schema.
# Times are in microseconds since the Unix epoch. Costs are stored as negative rewards.
MIGRATIONS = [
    [
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value)",
        # One row for each write of the agent file. `changes` is the JSON that replays it.
        """CREATE TABLE revisions (
            revision INTEGER PRIMARY KEY, token INTEGER UNIQUE, digest BLOB, changes TEXT)""",
        "CREATE TABLE checkpoints (revision INTEGER PRIMARY KEY, content BLOB)",
        "CREATE TABLE journals (name TEXT PRIMARY KEY, byte_count INTEGER)",
        # `batch` is the ids' batch key or, for single requests, minus the UTC day number.
        # `unstored_count` counts decisions that another store issued and no file has shown.
        """CREATE TABLE batches (
            batch INTEGER PRIMARY KEY, decision_count INTEGER, unstored_count INTEGER DEFAULT 0,
            last_revision INTEGER)""",
        # `sent_arm` is set if it is not `arm`. `revision` is the one that learned the reward.
        # `reward` excludes the arm's `cost`. The last six are NULL if their option is not in use.
        """CREATE TABLE decisions (
            batch_key INTEGER, row_index INTEGER, batch INTEGER, time INTEGER, context TEXT,
            mask TEXT, arm INTEGER, propensity REAL, holdout REAL, held_out INTEGER,
            sent_arm INTEGER, reward REAL, replaced_reward REAL, revision INTEGER,
            group_name TEXT, baseline_arm INTEGER, baseline_propensity REAL, cost REAL, reason TEXT,
            position INTEGER, PRIMARY KEY (batch_key, row_index)) WITHOUT ROWID""",
        "CREATE INDEX requests ON decisions (batch) WHERE batch < 0",
    ],
]
KEY_COLUMNS = ["batch_key", "row_index"]
# The slots of a ranking are dependent, so a lift counts their mean as one reward.
GROUP_BY_RANKING = "GROUP BY batch_key, row_index - ifnull(position, 0)"
_NULLABLE_NUMBERS = ["time", "propensity", "sent_arm", "reward", "replaced_reward", "revision"]
_NULLABLE_NUMBERS += ["baseline_arm", "baseline_propensity", "cost", "position"]
# Checkpoints are spaced by at most their age divided by half of this.
_CHECKPOINT_DENSITY = 4
_MAX_REVISION_COUNT = 100_000


def get_batch_name(batch: int) -> str:
    """Return a batch's number or, for single requests, its UTC date."""
    return str(batch >> TAG_BITS) if batch > 0 else str(np.datetime64(-int(batch), "D"))


def get_batch_filter(batch: int) -> str:
    """Return an indexed SQL condition for the decisions of `batch`."""
    return f"batch_key = {batch:d}" if batch > 0 else f"batch = {batch:d} AND batch < 0"


class DecisionStore:
    """One transaction on the store at `path`, which is rolled back unless `commit` is called."""

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(path, isolation_level=None)
        self.execute = self.connection.execute
        try:
            self.execute("PRAGMA secure_delete = FAST")
            self.execute("BEGIN IMMEDIATE")
            if version := self.get_value("PRAGMA user_version"):
                validate_format_version(path.name, version, len(MIGRATIONS))
            for number, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in [*statements, f"PRAGMA user_version = {number}"]:
                    self.execute(statement)
        except BaseException:
            self.connection.close()
            raise

    def get_value(self, query: str, *parameters: Any) -> Any:
        """Return the first value of the result of `query`, or None if it has no rows."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def select_decisions(self, condition: str, *parameters: Any) -> pd.DataFrame:
        """Return the decisions that satisfy the SQL `condition`, with NaN for missing numbers."""
        return self.select_frame(f"SELECT * FROM decisions WHERE {condition}", *parameters)

    def select_frame(self, query: str, *parameters: Any) -> pd.DataFrame:
        """Return the result of a `query` on the decisions, with NaN for missing numbers."""
        cursor = self.execute(query, parameters)
        names = [column[0] for column in cursor.description]
        chunks: list[pd.DataFrame] = []
        while (rows := cursor.fetchmany(50_000)) or not chunks:
            chunk = pd.DataFrame.from_records(rows, columns=names)
            chunks.append(
                chunk.astype({name: float for name in _NULLABLE_NUMBERS if name in names})
            )
        return pd.concat(chunks, ignore_index=True)

    def find_decisions(self, keys: pd.DataFrame) -> pd.DataFrame:
        """Return the decision for each row of `keys`, with NaN where the store has none."""
        ranges = keys.groupby("batch_key").row_index.agg(["min", "max"])
        condition = "batch_key = ? AND row_index BETWEEN ? AND ?"
        chunks = [self.select_decisions(condition, *map(int, row)) for row in ranges.itertuples()]
        found = pd.concat([chunk for chunk in chunks if len(chunk)] or chunks[:1])
        found = found.astype(dict.fromkeys(KEY_COLUMNS, np.int64))
        found = found.astype({"arm": float})
        return keys[KEY_COLUMNS].merge(found, "left", KEY_COLUMNS)

    def insert_decisions(self, decisions: pd.DataFrame, revision: int) -> None:
        """Add `decisions`, which are issued or adopted in `revision`."""
        placeholders = ", ".join("?" * decisions.shape[1])
        statement = f"INSERT INTO decisions ({', '.join(decisions)}) VALUES ({placeholders})"
        self.connection.executemany(statement, _iterate_rows(decisions, list(decisions)))
        self.connection.executemany(
            """INSERT INTO batches (batch, decision_count, last_revision) VALUES (?1, ?2, ?3)
            ON CONFLICT (batch) DO UPDATE SET decision_count = decision_count + ?2""",
            [(batch, count, revision) for batch, count in decisions.batch.value_counts().items()],
        )

    def update_decisions(self, decisions: pd.DataFrame, names: list[str]) -> None:
        """Write the columns `names` of `decisions`. NaN is stored as NULL."""
        assignments = ", ".join(f"{name} = ?" for name in names)
        self.connection.executemany(
            f"UPDATE decisions SET {assignments} WHERE batch_key = ? AND row_index = ?",
            _iterate_rows(decisions, names + KEY_COLUMNS),
        )

    def summarize_batches(self) -> pd.DataFrame:
        """Return each batch's name and its counts of learned, deferred and pending decisions."""
        rows = self.execute(
            """SELECT batch, count(*), count(revision), count(reward) - count(revision),
            count(*) - count(reward) FROM decisions GROUP BY batch ORDER BY batch < 0, abs(batch)"""
        )
        names = ["batch", "decisions", "learned", "deferred", "pending"]
        return pd.DataFrame([(get_batch_name(row[0]), *row[1:]) for row in rows], columns=names)

    def add_checkpoint(self, revision: int, content: bytes) -> None:
        """Store the agent file of `revision`, and thin the older ones to a logarithmic number."""
        self.execute(
            """DELETE FROM checkpoints WHERE ?1 - revision > ?2 * (revision & -revision)
            AND revision > (SELECT min(revision) FROM checkpoints)""",
            (revision, _CHECKPOINT_DENSITY),
        )
        self.execute("INSERT INTO checkpoints VALUES (?, ?)", (revision, zlib.compress(content, 1)))

    def find_checkpoint(self, revision: int) -> tuple[int, bytes] | None:
        """Return the latest checkpoint up to `revision`, as its revision and the agent file."""
        query = "SELECT * FROM checkpoints WHERE revision <= ? ORDER BY revision DESC LIMIT 1"
        row = self.execute(query, (revision,)).fetchone()
        return row and (row[0], zlib.decompress(row[1]))

    def evict_batches(self, capacity: int, revision: int) -> None:
        """Delete the least recently used batches beyond `capacity` decisions, except the last."""
        query = "SELECT batch, decision_count, last_revision FROM batches ORDER BY 3 DESC, 1"
        total_count = 0
        for index, (batch, count, last_revision) in enumerate(self.execute(query).fetchall()):
            total_count += count
            if index and total_count > capacity:
                self.execute(f"DELETE FROM decisions WHERE {get_batch_filter(batch)}")
                self.execute("DELETE FROM batches WHERE batch = ?", (batch,))
                # A replay from these checkpoints would lack the batch's rewards.
                self.execute("DELETE FROM checkpoints WHERE revision < ?", (last_revision,))
        oldest_revision = revision - _MAX_REVISION_COUNT
        for table in ("revisions", "checkpoints"):
            self.execute(f"DELETE FROM {table} WHERE revision < ?", (oldest_revision,))


def _iterate_rows(frame: pd.DataFrame, names: Sequence[str]) -> Iterable[tuple[Any, ...]]:
    return zip(*(frame[name].to_numpy().tolist() for name in names), strict=True)
