"""An agent with the serving state that is stored in its file."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from ..core import FloorState, validate_format_version
from ..data.labels import find_arm_indices
from ..data.parsing.values import normalize_text, parse_value
from ..data.schema import LogSchema
from .columns import resolve_arm_names
from .deduplication import DeduplicationIndex
from .reward_profile import RewardProfile
from .rules import Rules

FORMAT_VERSION = 1
# The file keys are part of the stored format.
_VERSION_KEY = "serving.format"
_REVISION_KEY = "serving.revision"
_LEGACY_KEY = "serving.legacy_batch_count"
_RULES_KEY = "serving.rules"
_FLOOR_KEY = "serving.floor"
_PROFILE_PREFIX = "serving.rewards."


class AgentFile:
    """An agent with its deduplication index, reward profile and rules, which are saved together.

    Attributes:
        token: The random identifier of the store's revision that wrote the file, or 0.
        saved_time: The time of that revision, in microseconds since the Unix epoch.
        legacy_batch_count: The number of batches that release 0.2.0 issued.
        floor: The floor's state at that revision, by group name, or under "" for all rows.

    Raises:
        ValueError: If the agent has no schema, or keeps a floor of its own.
    """

    def __init__(self, agent: Any, name: object) -> None:
        if agent.schema is None:
            raise ValueError(
                f"{name} has no schema of columns and arms: create it with `bandit-gym fit`, or "
                f"with agent.save(path, log.schema)"
            )
        if hasattr(agent, "select_baseline"):
            raise ValueError(
                f"{name}: workers cannot share the floor of {type(agent).__name__}. Serve its base "
                f"agent, with --baseline and --max-loss"
            )
        arrays = agent.attachments
        version = int(arrays.get(_VERSION_KEY, FORMAT_VERSION))
        validate_format_version(f"the serving state of {name}", version, FORMAT_VERSION)
        self.agent = agent
        index = DeduplicationIndex.from_arrays(arrays)
        self.index = index or DeduplicationIndex.create_empty(_compute_fingerprint(agent))
        self.profile = RewardProfile.from_arrays(arrays, _PROFILE_PREFIX)
        self.token, self.saved_time = map(int, arrays.get(_REVISION_KEY, (0, 0)))
        self.legacy_batch_count = int(arrays.get(_LEGACY_KEY, self.index.batch_count))
        self.rules = Rules.model_validate_json(str(arrays.get(_RULES_KEY, "{}")))
        states = json.loads(str(arrays.get(_FLOOR_KEY, "{}")))
        self.floor = {name: FloorState(*values) for name, values in states.items()}

    @classmethod
    def load(cls, path: Path, own_code: Mapping[str, Any]) -> Self:
        """Load the file at `path`, passing `own_code` to `agents.load`."""
        return cls(resolve_name("agents:load")(path, **own_code), path.name)

    @classmethod
    def from_bytes(cls, content: bytes, own_code: Mapping[str, Any]) -> Self:
        """Load an agent file's `content`."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "checkpoint")
            path.write_bytes(content)
            return cls.load(path, own_code)

    @property
    def schema(self) -> LogSchema:
        return self.agent.schema

    def save(self, path: Path) -> None:
        """Write the agent and its serving state in one atomic write, so they stay consistent."""
        self.agent.attachments = {
            **self.agent.attachments,
            **self.index.to_arrays(),
            **self.profile.to_arrays(_PROFILE_PREFIX),
            _VERSION_KEY: np.asarray(FORMAT_VERSION),
            _LEGACY_KEY: np.asarray(self.legacy_batch_count),
            _REVISION_KEY: np.array([self.token, self.saved_time], np.int64),
            _RULES_KEY: np.asarray(self.rules.model_dump_json()),
            _FLOOR_KEY: np.asarray(json.dumps(self.floor)),
        }
        self.agent.save(path)

    def update_arms(self, added: list[Any], retired: list[Any]) -> None:
        """Add the arms named `added`, and retire those named `retired`."""
        for name in map(normalize_text, added):
            labels = self.schema.arms
            if (arm := find_arm_indices(labels, [name])[0]) >= 0:
                raise ValueError(f"the agent has an arm {labels[arm]!r} already, active or retired")
            if self.schema.catalog and self.schema.catalog.feature_names:
                raise ValueError(f"the item {name!r} has no features: add it with --arm-features")
            is_numeric = not any(isinstance(label, str) for label in labels)
            value = parse_value(name)
            self.agent.add_arm(value if is_numeric and str(value) == name else name)
        self.retire_arms(resolve_arm_names(self.schema, retired) if retired else [])

    def add_arms(self, labels: list[Any], features: Any) -> None:
        """Add an arm for each of `labels`, with its row of `features`, which may be None."""
        schema = self.schema
        self.agent.schema = None  # Otherwise it would be copied for each arm.
        for label, row in zip(labels, features, strict=True):
            self.agent.add_arm(label, **({} if row is None else {"features": row}))
        self.agent.schema = self.agent.arm_registry.extend_schema(schema, self.agent.problem)

    def retire_arms(self, indices: list[int]) -> None:
        """Retire the arms at `indices`."""
        for index in indices:
            self.agent.arm_registry.retire_arm(index)


def _compute_fingerprint(agent: Any) -> int:
    """Return a 63-bit hash of the agent's class, schema and state."""
    digest = hashlib.sha256(f"{type(agent).__name__} {agent.schema!r}".encode())
    for array in agent.state().values():
        digest.update(array.tobytes())
    return int.from_bytes(digest.digest()[:8]) >> 1
