"""The decisions of a conservative agent, matched to their rewards, and each group's floor state."""

import hashlib
from collections import defaultdict, deque

import numpy as np

from bandit_gym.core import Floor, FloorState

from ..state import Stateful, StorageKeys

_RECORD = np.dtype(
    [("key", "i8"), ("group", "i8"), ("probability", "f8"), ("is_departure", "?"), ("reward", "f8")]
)
# The bounds take a pass over all decisions, so they wait for one new reward in this many decisions.
_DECISIONS_PER_REWARD = 50


def _compute_key(obs: np.ndarray, action: int) -> int:
    digest = hashlib.blake2b(b"%b%d" % (obs.astype(np.float32).tobytes(), action), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True)


class FloorLedger(Stateful):
    """Records decisions. A reward belongs to the oldest pending one with its observation and arm.

    Attributes:
        groups: The name of each group, in order of first appearance.
        states: The fields of each group's `FloorState`, of shape (n_groups, 4).
    """

    type_id = "FloorLedger"
    storage_keys = StorageKeys(
        groups="groups", states="states", records="records", count="count", new_count="new_count"
    )

    def __init__(self) -> None:
        self.groups: list[str] = []
        self.states = np.zeros((0, len(FloorState._fields)))
        self.records = np.zeros(0, _RECORD)
        self.count = 0
        self.new_count = 0
        self._pending: dict[int, deque[int]] | None = None

    def get_state(self, group: str) -> FloorState:
        """Return the state of `group`, which may be new."""
        if group not in self.groups:
            return FloorState()
        return FloorState(*self.states[self.groups.index(group)].tolist())

    def add_decision(
        self, obs: np.ndarray, action: int, group: str, probability: float, loss: float | None
    ) -> None:
        """Record a decision that was to depart with `probability`; if it did, charge it `loss`."""
        if group not in self.groups:
            self.groups.append(group)
            self.states = np.vstack([self.states, FloorState()])
        index = self.groups.index(group)
        state = self.get_state(group)
        self.states[index] = state._replace(
            decision_count=state.decision_count + 1, gain_bound=state.gain_bound - (loss or 0)
        )
        if self.count == len(self.records):
            self.records = np.append(self.records, np.zeros(self.count + 1, _RECORD))
        key = _compute_key(obs, action)
        self._get_pending()[key].append(self.count)
        self.records[self.count] = key, index, probability, loss is not None, np.nan
        self.count += 1

    def add_reward(self, obs: np.ndarray, action: int, reward: float) -> None:
        """Record `reward`, if a pending decision matches it."""
        pending = self._get_pending()
        if (key := _compute_key(obs, action)) not in pending:
            return
        self.records["reward"][pending[key].popleft()] = reward
        if not pending[key]:
            del pending[key]
        self.new_count += 1

    def update_states(self, floor: Floor) -> None:
        """Recompute `states`, if enough rewards are new."""
        if self.new_count * _DECISIONS_PER_REWARD < self.count:
            return
        self.new_count = 0
        records = self.records[: self.count]
        for index in range(len(self.groups)):
            rows = records[records["group"] == index]
            columns = rows["probability"], rows["is_departure"], rows["reward"]
            self.states[index] = floor.assess_decisions(*columns)

    def _get_pending(self) -> dict[int, deque[int]]:
        """Return the indices of the decisions without a reward, by key. It is not stored."""
        if self._pending is None:
            self._pending = defaultdict(deque)
            for index in np.flatnonzero(np.isnan(self.records["reward"][: self.count])).tolist():
                self._pending[self.records["key"].item(index)].append(index)
        return self._pending
