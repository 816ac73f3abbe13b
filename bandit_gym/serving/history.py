"""Transactions on an agent file and its decision store, and replay of the stored history.

The store commits first, with a checkpoint of the new agent file, and then the file is replaced. A
kill in between leaves an older file, which is caught up exactly as a restored backup is.
"""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core import Catalog, write_atomically
from ..data.encoding.unseen import UnseenCategories
from .agent_file import AgentFile
from .contexts import deserialize_contexts
from .files import Notify, get_store_path, set_aside_store, share_with_writers
from .floor import update_floor
from .ids import DecisionIds
from .journal import import_journals, remove_imported_journals
from .rankings import get_positions, number_rankings
from .rules import Rules
from .store import DecisionStore, get_batch_filter


class Transaction:
    """The agent at `path` and its store. The caller holds the agent's lock.

    Attributes:
        stored: The agent, with every revision of the store applied.
        revision: The number of the revision that `commit` writes.
        learned_batches: The batches that this revision has learned from, in order.
        unseen: The categories without an indicator in those batches.
    """

    def __init__(
        self, path: Path, stored: AgentFile, store: DecisionStore, own_code: Mapping[str, Any]
    ) -> None:
        self.path = path
        self.stored = stored
        self.store = store
        self.own_code = own_code
        self.revision = (store.get_value("SELECT max(revision) FROM revisions") or 0) + 1
        self.learned_batches: list[int] = []
        self.unseen = UnseenCategories()
        self._initial_arm_count = len(stored.schema.arms)
        self.is_committed = False
        self.is_modified = False

    def synchronize(self, notify: Notify) -> None:
        """Reconcile the agent file with the store, which must have its token or be empty."""
        content = self.path.read_bytes()
        query = "SELECT revision, digest FROM revisions WHERE token = ?"
        row = self.store.execute(query, (self.stored.token,)).fetchone()
        if row is None:
            settings = {"agent_id": self.stored.index.agent_id, "start": self.stored.saved_time}
            self.store.connection.executemany("INSERT INTO settings VALUES (?,?)", settings.items())
            self._add_revision(content)
            return
        revision, digest = row
        is_behind = revision < self.revision - 1
        if digest != hashlib.sha256(content).digest():
            # Python code changed the agent. No replay could reproduce that, so none may cross it.
            self._replay_revisions(revision)
            query = "SELECT max(batch) >> 24 FROM batches WHERE batch > 0"
            if (count := self.store.get_value(query) or 0) > self.stored.index.batch_count:
                self.stored.index.batch_count = count
                generator = self.stored.agent.rng.bit_generator
                generator.state = generator.jumped(2 + count).state
            self.store.execute("DELETE FROM checkpoints")
            with self._save_agent():
                self._commit_store()
        elif is_behind:
            checkpoint = self.store.find_checkpoint(self.revision)
            assert checkpoint is not None
            with write_atomically(self.path, overwrite=True) as temporary_path:
                temporary_path.write_bytes(checkpoint[1])
                self.stored = AgentFile.load(temporary_path, self.own_code)
        if is_behind:
            notify(
                f"{self.path.name} was older than its decision store, and has caught up: "
                f"{self.stored.index.processed_count:,} rewards learned in all"
            )

    def learn_decisions(self, batch: int, decisions: pd.DataFrame) -> None:
        """Learn `decisions`, which are all the rewarded and unlearned decisions of `batch`."""
        self.store.execute(
            f"""UPDATE decisions SET revision = ? WHERE {get_batch_filter(batch)}
            AND reward NOT NULL AND revision IS NULL""",
            (self.revision,),
        )
        statement = "UPDATE batches SET last_revision = ? WHERE batch = ?"
        self.store.execute(statement, (self.revision, batch))
        self._update_agent(decisions, self.unseen)
        self.learned_batches.append(batch)
        self.is_modified = True

    def get_oldest_checkpoint(self) -> int:
        """Return the revision after which learned rewards can still be changed."""
        return self.store.get_value("SELECT min(revision) FROM checkpoints")

    def relearn_from(self, revision: int) -> None:
        """Rebuild the agent, after a change to rewards that `revision` or a later one learned."""
        checkpoint = self.store.find_checkpoint(revision - 1)
        assert checkpoint is not None
        current = self.stored
        self.stored = AgentFile.from_bytes(checkpoint[1], self.own_code)
        self.stored.index.reserve_capacity(current.index.capacity)
        self._replay_revisions(checkpoint[0])
        self.stored.index.batch_count = current.index.batch_count
        self.stored.profile.declared_range = current.profile.declared_range
        self.stored.agent.rng.bit_generator.state = current.agent.rng.bit_generator.state
        self.store.execute("DELETE FROM checkpoints WHERE revision >= ?", (revision,))
        self.is_modified = True

    def commit(self) -> None:
        """Make the changes durable. If there are none, no file is written."""
        if self.is_modified:
            self.store.evict_batches(self.stored.index.capacity, self.revision)
            with self._save_agent():
                self._commit_store()
            remove_imported_journals(self.path, self.store)

    def _commit_store(self) -> None:
        self.store.execute("COMMIT")
        self.is_committed = True
        self.store.execute("BEGIN IMMEDIATE")

    @contextmanager
    def _save_agent(self) -> Iterator[None]:
        """Add a revision to the store, and replace the agent file if the block succeeds."""
        update_floor(self.stored, self.store)
        self.stored.token = 1 + secrets.randbits(62)
        self.stored.saved_time = time.time_ns() // 1000
        with write_atomically(self.path, overwrite=True) as temporary_path:
            self.stored.save(temporary_path)
            self._add_revision(temporary_path.read_bytes())
            yield

    def _add_revision(self, content: bytes) -> None:
        retired = np.flatnonzero(self.stored.agent.arm_registry.retired).tolist()
        changes: dict[str, Any] = {"arms": self.stored.schema.arms, "retired": retired}
        changes["rules"] = self.stored.rules.model_dump(exclude_defaults=True)
        if isinstance(space := self.stored.agent.action_space, Catalog):
            added_arms = range(self._initial_arm_count, space.n)
            changes["features"] = {arm: space.arm_features[arm].tolist() for arm in added_arms}
        text = json.dumps(changes | {"batches": self.learned_batches})
        values = self.revision, self.stored.token, hashlib.sha256(content).digest(), text
        self.store.execute("INSERT INTO revisions VALUES (?, ?, ?, ?)", values)
        self.store.add_checkpoint(self.revision, content)
        self.revision += 1

    def _replay_revisions(self, start_revision: int) -> None:
        """Apply the revisions after `start_revision`, with the rewards as they are now."""
        query = "SELECT revision, changes FROM revisions WHERE revision > ? ORDER BY revision"
        for revision, text in self.store.execute(query, (start_revision,)).fetchall():
            changes = json.loads(text)
            arms = range(len(self.stored.schema.arms), len(changes["arms"]))
            features = [changes.get("features", {}).get(str(arm)) for arm in arms]
            self.stored.add_arms(changes["arms"][arms.start :], features)
            self.stored.retire_arms(changes["retired"])
            self.stored.rules = Rules(**changes["rules"])
            for batch in changes["batches"]:
                condition = f"{get_batch_filter(batch)} AND revision = ?"
                decisions = self.store.select_decisions(condition, revision)
                is_processed = self.stored.index.is_processed(DecisionIds.from_frame(decisions))
                if not is_processed.all():
                    self._update_agent(decisions[~is_processed], UnseenCategories())

    def _update_agent(self, decisions: pd.DataFrame, unseen: UnseenCategories) -> None:
        # In its own order, a table that is sorted by a feature would look like change points.
        ids = DecisionIds.from_frame(decisions)
        if 0 < ids.batch_numbers[0] <= self.stored.legacy_batch_count:
            order = np.argsort(ids.compute_checksums(self.stored.index.agent_id), kind="stable")
        else:  # These checksums depend on a random tag, so their order would not be reproducible.
            order = ids.compute_shuffled_order()
        decisions = decisions.iloc[order]
        schema = self.stored.schema
        table = deserialize_contexts(schema, decisions.context.tolist())
        contexts = schema.encoder.encode_table(table, unseen)
        actions = decisions.sent_arm.fillna(decisions.arm).to_numpy(np.int64)
        rewards = decisions.reward.to_numpy()
        positions = get_positions(decisions)
        has_positions = positions is not None and isinstance(
            self.stored.agent.action_space, Catalog
        )
        options = {"positions": positions} if has_positions else {}
        self.stored.agent.update_batch(contexts, actions, rewards, **options)
        self.stored.index.mark_processed(ids[order], rewards, number_rankings(decisions))
        self.stored.profile.add_rewards(rewards)


@contextmanager
def open_transaction(
    path: Path, own_code: Mapping[str, Any], notify: Notify
) -> Iterator[Transaction]:
    """Open the agent at `path`, which the caller has locked. Only `commit` changes its history."""
    stored = AgentFile.load(path, own_code)
    store_path = get_store_path(path)
    is_new = not store_path.exists()
    renamed: dict[Path, Path] = {}
    messages: list[str] = []
    store = transaction = None
    try:
        share_with_writers(store_path, path)
        store = DecisionStore(store_path)
        if not _is_history_of(store, stored):
            store.connection.close()
            renamed = set_aside_store(path, messages.append)
            is_new = True
            share_with_writers(store_path, path)
            store = DecisionStore(store_path)
        transaction = Transaction(path, stored, store, own_code)
        transaction.synchronize(notify)
        import_journals(path, store, stored.index.agent_id, transaction.revision)
        yield transaction
    except sqlite3.Error as error:
        raise OSError(f"cannot use the decision store {store_path}: {error}") from error
    finally:
        if store is not None:
            store.connection.close()
        if is_new and not (transaction and transaction.is_committed):
            store_path.unlink(missing_ok=True)
            for original_path, new_path in renamed.items():
                if not original_path.exists():  # A running worker may have recreated its journal.
                    new_path.rename(original_path)
    if transaction.is_committed and messages:
        notify(messages[0])


def _is_history_of(store: DecisionStore, stored: AgentFile) -> bool:
    """Return whether `store` is empty, or has the revision that wrote the agent file."""
    agent_id = store.get_value("SELECT value FROM settings WHERE name = 'agent_id'")
    has_token = store.get_value("SELECT 1 FROM revisions WHERE token = ?", stored.token)
    return agent_id is None or (agent_id == stored.index.agent_id and bool(has_token))
