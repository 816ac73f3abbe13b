"""The nested parameters of a scikit-learn estimator: seeding them, and comparing them."""

import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

# These parameters do not affect predictions, and may differ between machines.
_EXECUTION_PARAMETERS = ("n_jobs", "pre_dispatch", "memory", "verbose", "verbosity", "device")


class _Parameter(NamedTuple):
    path: str
    value: Any
    is_default: bool


def seed_estimator(estimator: Any, seed: int) -> None:
    """Set each `random_state` that is None in `estimator`, its splitters and its search grids."""
    for _, value, _ in list(_walk_parameters(estimator)):
        if _get_children(value).get("random_state", seed) is None and hasattr(value, "__dict__"):
            value.random_state = seed


def describe_estimator(estimator: Any) -> str:
    """Return JSON that maps each parameter's path to its text, and whether that is the default."""
    parameters = _walk_parameters(estimator)
    return json.dumps({p.path: (_format_value(p.value), p.is_default) for p in parameters})


def validate_same_estimator(stored_description: str, estimator: Any) -> None:
    """Raise ValueError if `estimator` differs from the result of `describe_estimator`.

    Parameters that have their default on both sides may differ, as between library versions.
    """
    stored = json.loads(stored_description)
    current = json.loads(describe_estimator(estimator))
    for path in stored | current:
        expected, was_default = stored.get(path, ("absent", True))
        actual, is_default = current.get(path, ("absent", True))
        if actual != expected and not (was_default and is_default):
            raise ValueError(f"{path} was {expected} when it was saved, got {actual}")


def _walk_parameters(
    value: Any, path: str = "regressor", is_default: bool = False
) -> Iterator[_Parameter]:
    """Yield `value`, and then every parameter or item that it contains, depth first."""
    yield _Parameter(path, value, is_default)
    children = _get_children(value)
    has_signature = children and not isinstance(value, Mapping | list | tuple)
    signature = inspect.signature(type(value)).parameters if has_signature else {}
    for name, child in children.items():
        if name not in _EXECUTION_PARAMETERS:
            has_default = name in signature and repr(signature[name].default) == repr(child)
            yield from _walk_parameters(child, f"{path}.{name}", is_default or has_default)


def _get_children(value: Any) -> Mapping[Any, Any]:
    """Return the parameters of an estimator or a splitter, or the items of a container."""
    if isinstance(value, type):
        return {}
    if hasattr(value, "get_params"):
        return value.get_params(deep=False)
    if hasattr(value, "get_n_splits"):
        return vars(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}


def _format_value(value: Any) -> str:
    """Return text that identifies `value`, without its children, and is equal in every process."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, list | tuple):
        return f"{len(value)} items"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, int | float | str | list | range | slice):
        return repr(value)
    return getattr(value, "__name__", type(value).__name__)
