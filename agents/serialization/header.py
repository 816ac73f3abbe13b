"""The header of an agent file: everything that the file stores besides the arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import Catalog, Problem

from ..state.defaults import Defaults, get_defaults, get_parameters
from ..state.stateful import Stateful, StorageKeys, collect_keys, get_children, get_storage_keys
from ..state.type_ids import get_type_id, is_builtin
from .config import encode_value

_UPDATE_METHODS = {"_learn", "_learn_batch", "update", "learn"}


def build_header(agent: Stateful, arguments: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    """Return the JSON header for `agent`, which was constructed with `arguments`.

    Returns:
        A dict with "settings" (the class and its arguments), "defaults" (the constructor defaults
        by type id), "attributes" (the current hyperparameter values by dotted file key),
        "versions" (each class's version by type id) and "actions" (the action space).
    """
    defaults: Defaults = {}
    attributes: dict[str, Any] = {}
    for prefix, instance in _walk_objects(agent):
        _validate_state_declared(type(instance))
        for type_id, values in get_defaults(instance).items():
            defaults[type_id] = defaults.get(type_id, {}) | _encode_storable_values(values)
        keys = _get_attribute_keys(instance)
        attributes |= {prefix + key: getattr(instance, name) for name, key in keys.items()}
    settings = {"cls": type(agent), **arguments}
    return {
        "settings": {name: encode_value(value) for name, value in settings.items()},
        "defaults": defaults,
        "attributes": _encode_storable_values(attributes),
        # Format 2 lists the type id "Algorithm" for the hooks of `Agent`.
        "versions": {"Algorithm": 1} | collect_versions(agent),
        "actions": {"arms": problem.n_arms} if problem.has_arms else {"ball": problem.dim},
    }


def collect_versions(agent: Stateful) -> dict[str, int]:
    """Return the version of each class of `agent` and its descendants, by type id, depth first."""
    classes = (cls for _, item in _walk_objects(agent) for cls in get_stateful_classes(item))
    return {get_type_id(cls): get_version(cls) for cls in classes}


def encode_catalog(action_space: Space) -> dict[str, np.ndarray]:
    """Return the array of a `Catalog` by file key; other action spaces have none."""
    return {"arm_features": action_space.arm_features} if isinstance(action_space, Catalog) else {}


def get_version(cls: type) -> int:
    """Return the storage version of `cls`: one more than its number of upgrades."""
    return 1 + len(vars(cls).get("upgrades", ()))


def get_stateful_classes(instance: Stateful) -> list[type]:
    """Return the subclasses of `Stateful` in the MRO of `instance`, base classes first."""
    return [cls for cls in reversed(type(instance).__mro__) if Stateful in cls.__mro__[1:]]


def _walk_objects(instance: Stateful, prefix: str = "") -> Iterator[tuple[str, Stateful]]:
    """Yield `instance` and all its descendants, each after its dotted key prefix."""
    yield prefix, instance
    for key, child in get_children(instance).items():
        yield from _walk_objects(child, f"{prefix}{key}.")


def _get_attribute_keys(instance: Stateful) -> StorageKeys:
    """Return the file key of each attribute of `instance` that the header stores.

    A user-defined class declares no hyperparameters, so it also stores, by name, every scalar
    attribute and every attribute that is named after a constructor parameter.
    """
    declared_keys = collect_keys(type(instance), "hyperparameter_keys")
    if is_builtin(type(instance)):
        return declared_keys
    parameter_names = {
        p.name for cls in get_stateful_classes(instance) for p in get_parameters(cls)
    }
    excluded_names = {"device", "schema", *get_storage_keys(type(instance))}
    return {
        name: name
        for name, value in vars(instance).items()
        if name in parameter_names or isinstance(value, int | float | str | None)
        if name not in excluded_names
    } | declared_keys


def _encode_storable_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Encode `values`, and omit those that are user code."""
    encoded = {name: encode_value(value) for name, value in values.items()}
    return {name: value for name, value in encoded.items() if "own" not in value}


def _validate_state_declared(cls: type) -> None:
    """Raise TypeError if a user-defined base of `cls` learns but declares no `state_names`."""
    for base in cls.__mro__:
        is_user_defined = issubclass(base, Stateful) and not is_builtin(base)
        if (
            is_user_defined
            and _UPDATE_METHODS & set(vars(base))
            and "state_names" not in vars(base)
        ):
            raise TypeError(
                f"{base.__name__} overrides an update method, so to be saved it must list the "
                f"attributes that the method changes in state_names, or set state_names = ()"
            )
