"""Validating policies, and querying any agent for its actions or action probabilities."""

import copy
import inspect
import io
import pickle
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

import numpy as np

from ..core import NotApplicableError, OfflineDataset, validate_finite_array, validate_integer
from ..core.agent_factory import accepts_mask
from .estimators.features import iterate_batches

_PROBE_COUNT = 20


def validate_labels(name: str, value: Any) -> None:
    """Raise TypeError unless `value`, the argument `name`, is a mapping with string keys."""
    if not isinstance(value, Mapping) or not all(isinstance(label, str) for label in value):
        raise TypeError(
            f'{name} must map labels to agents, as in {{"UCB": "LinUCB"}}; got {value!r:.200}'
        )


@contextmanager
def add_error_context(label: str) -> Iterator[None]:
    """Re-raise a ValueError or TypeError as a ValueError that names the policy `label`."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{label!r} cannot be evaluated on this log: {error}") from error


def validate_policy(probabilities: Any, sample_count: int, n_arms: int) -> np.ndarray:
    """Return action `probabilities` with shape (sample_count, n_arms), broadcasting (n_arms,)."""
    array = validate_finite_array("probabilities", probabilities, low=0, high=1 + 1e-6)
    if array.shape not in [(sample_count, n_arms), (n_arms,)]:
        expected = f"({sample_count}, {n_arms}) or ({n_arms},)"
        raise ValueError(f"probabilities must have shape {expected}, got {array.shape}")
    array = np.atleast_2d(array)
    sums = array.sum(axis=1, dtype=np.float64)
    row = abs(sums - 1).argmax()
    if abs(sums[row] - 1) > 1e-3:
        raise ValueError(f"probabilities must sum to 1 in each row, got {sums[row]:g} in row {row}")
    return np.broadcast_to(array, (sample_count, n_arms))


def bind_mask(method: Callable[..., Any]) -> Callable[[np.ndarray, np.ndarray | None], Any]:
    """Return a function of (observations, mask) that passes a mask if `method` accepts one."""
    if not accepts_mask(method):
        return lambda observations, mask: method(observations)
    return lambda obs, mask: method(obs) if mask is None else method(obs, mask=mask)


def validate_action(action: Any, n_arms: int) -> int:
    """Return the result of an agent's `act` as an arm index."""
    return validate_integer("the agent's action", action, 0, n_arms - 1)


def query_probabilities(
    agent: Any, contexts: np.ndarray, masks: np.ndarray | None, n_arms: int
) -> np.ndarray:
    """Return the agent's action probabilities, shape (n_samples, n_arms), without updating it.

    They come from the first method that the agent supports: `batch_probabilities`, `probabilities`,
    or `act`, whose actions are one-hot encoded. `masks` has shape (n_samples, n_arms), or is None.
    """

    def query_rows(method: Callable[..., Any]) -> list[Any]:
        row_masks = [None] * len(contexts) if masks is None else masks
        return list(map(bind_mask(method), contexts.copy(), row_masks))

    if hasattr(agent, "batch_probabilities"):
        with suppress(NotApplicableError):
            probabilities = bind_mask(agent.batch_probabilities)(contexts, masks)
            return validate_policy(probabilities, len(contexts), n_arms)
    if hasattr(agent, "probabilities"):
        with suppress(NotApplicableError):
            return validate_policy(query_rows(agent.probabilities), len(contexts), n_arms)
    actions = [validate_action(action, n_arms) for action in query_rows(agent.act)]
    return np.equal.outer(actions, np.arange(n_arms))


def query_slot_probabilities(agent: Any, samples: OfflineDataset, n_arms: int) -> np.ndarray:
    """Return the agent's probabilities for each sample's own slot, shape (n_samples, n_arms)."""
    if samples.positions is None or not samples.positions.any():
        masks = None if samples.masks is None else samples.masks[:]
        return query_probabilities(agent, samples.contexts, masks, n_arms)
    if not hasattr(agent, "slot_probabilities"):
        raise ValueError("the log holds rankings, and the agent has no slot_probabilities")
    probabilities = np.empty((len(samples), n_arms))
    for slot in np.unique(samples.positions).tolist():
        indices = np.flatnonzero(samples.positions == slot)
        for batch in iterate_batches(len(indices), n_arms * (slot + 1)):
            rows = indices[batch]
            masks = None if samples.masks is None else samples.masks[rows]
            slots = agent.slot_probabilities(samples.contexts[rows], slot + 1, mask=masks)
            probabilities[rows] = slots[:, slot]
    return probabilities


def has_stateful_act(agent: Any, contexts: np.ndarray) -> bool:
    """Return whether `act` changes state other than random generators and the last observation.

    Returns False for an agent that cannot be copied or pickled, as its state cannot be preserved.
    """
    try:
        agent_copy = copy.deepcopy(agent)
        snapshots = []
        for probe_contexts in (contexts[:0], contexts[:_PROBE_COUNT]):
            for observation in (*probe_contexts, contexts[0]):
                agent_copy.act(observation.copy())
            snapshots.append(io.BytesIO())
            _StatePickler(snapshots[-1]).dump(agent_copy)
    except (TypeError, AttributeError, RuntimeError, pickle.PicklingError):
        return False
    return snapshots[0].getvalue() != snapshots[1].getvalue()


class _StatePickler(pickle.Pickler):
    """A pickler that omits random generators. Its output is only compared, never loaded."""

    def persistent_id(self, obj: Any) -> str | None:
        if isinstance(obj, np.random.Generator | np.random.RandomState | random.Random):
            return "random"
        # Lambdas and local classes cannot be pickled.
        return str(id(obj)) if inspect.isclass(obj) or isinstance(obj, FunctionType) else None
