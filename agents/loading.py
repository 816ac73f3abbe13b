"""Loading an agent that this release or an earlier one saved."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

import bandit_gym
from bandit_gym.core import Catalog, OfflineDataset, UnitBall

from .core.agent import Agent
from .serialization.archive import read_archive
from .serialization.config import decode_value
from .serialization.header import collect_versions, get_stateful_classes, get_version
from .serialization.renamed_classes import resolve_versions
from .state.defaults import create_instance, get_parameters, override_defaults
from .state.stateful import Stateful, Stored, add_prefix, collect_keys, get_children, strip_prefix
from .state.type_ids import BUILTIN_CLASSES, get_type_id, is_builtin


def load(path: str | os.PathLike, **own_code: Any) -> Agent:
    """Load the agent that `agent.save(path)` stored. It continues exactly where it stopped.

    Args:
        path: The agent file.
        **own_code: The user code that the agent was constructed with, as the file contains none:
            `network=`, `metric=`, `base=`, `model=`, or `cls=` for a subclass of your own.
            `device=` moves a network to another device.

    Raises:
        ValueError: If the file is damaged or newer than this release, or if `own_code` is
            incomplete or does not match the stored state.
        TypeError: If `own_code` has an argument that the agent was not saved with.
    """
    header, arrays = read_archive(Path(path))
    _validate_user_code(path, header["settings"], own_code)
    versions = header["versions"]
    for type_id, version in versions.items():
        if type_id in BUILTIN_CLASSES and version > get_version(BUILTIN_CLASSES[type_id]):
            raise ValueError(
                f"{path} has a newer {type_id}, of version {version}: upgrade bandit-shift-gym"
            )
    cause = "cannot be opened"
    try:
        encoded = {
            name: value for name, value in header["settings"].items() if name not in own_code
        }
        defaults = {key: _decode_values(values) for key, values in header["defaults"].items()}
        for name, value in own_code.items():
            if isinstance(value, type) and not is_builtin(value):  # It may have been renamed.
                stored_type_id = f"own {header['settings'][name]['own']}"
                if stored_type_id in defaults:
                    defaults[get_type_id(value)] = defaults[stored_type_id]
        with override_defaults(defaults):
            agent = _construct_agent(_decode_values(encoded) | own_code, header["actions"], arrays)
            cause = f"does not fit this {', '.join(own_code)}" if own_code else "is damaged"
            stored = Stored(strip_prefix(arrays, "state"), _decode_values(header["attributes"]))
            versions = resolve_versions(versions, collect_versions(agent))
            agent.restore(_upgrade_state(agent, stored, versions))
    except (LookupError, RuntimeError, ValueError) as error:
        raise ValueError(f"{path} {cause}: {error}") from error
    agent.attachments = strip_prefix(arrays, "attachments")
    if header["schema"] is not None:
        agent.schema = bandit_gym.LogSchema.from_dict(header["schema"])
    return agent


def _validate_user_code(path: Any, arguments: Mapping[str, Any], user_code: Mapping) -> None:
    """Check that `user_code` supplies exactly the `arguments` that are stored by name only."""
    required = {name: value["own"] for name, value in arguments.items() if "own" in value}
    if missing := [f"{name}= ({required[name]})" for name in required if name not in user_code]:
        raise ValueError(f"{path} contains no code: pass {' and '.join(missing)} to load again")
    if unexpected := user_code.keys() - required.keys() - {"device"}:
        raise TypeError(f"{path} was not saved with your own {', '.join(sorted(unexpected))}")


def _decode_values(encoded: Mapping[str, Any]) -> dict[str, Any]:
    return {name: decode_value(value) for name, value in encoded.items()}


def _construct_agent(
    arguments: dict[str, Any], actions: Mapping[str, int], arrays: Mapping[str, np.ndarray]
) -> Agent:
    """Construct `arguments["cls"]` on the stored spaces, without offline data."""
    ((action_type, size),) = actions.items()
    action_space: Any = UnitBall(size) if action_type == "ball" else spaces.Discrete(size)
    if "arm_features" in arrays:
        action_space = Catalog(arrays["arm_features"])
    observation_space = spaces.Box(arrays["low"], arrays["high"], dtype=arrays["low"].dtype.type)
    cls = arguments.pop("cls")
    positional = arguments.pop("*", ())
    if not (isinstance(cls, type) and issubclass(cls, Agent)):
        raise ValueError(f"{cls!r} is not an agent")
    parameters = get_parameters(cls)
    if not positional and any(p.name == "seed" and p.default is p.empty for p in parameters):
        arguments.setdefault("seed", None)  # Format 1 stored no seed.
    dataset = None
    if any(p.default is p.empty for p in parameters[2:3]):  # The constructor requires a dataset.
        shapes = (observation_space.shape, action_space.shape, ())
        contexts, logged_actions, rewards = (np.zeros((0, *shape)) for shape in shapes)
        dataset = OfflineDataset(contexts, logged_actions, rewards)
    return create_instance(cls, observation_space, action_space, dataset, *positional, **arguments)


def _upgrade_state(
    instance: Stateful, stored: Stored, versions: Mapping[str, int]
) -> dict[str, np.ndarray]:
    """Run the pending upgrades on `stored`, and set its attributes on the new `instance`.

    Returns:
        The arrays of `instance` and its descendants in their current versions, for `restore`.
    """
    for cls in get_stateful_classes(instance):
        for upgrade in vars(cls).get("upgrades", ())[versions.get(get_type_id(cls), 1) - 1 :]:
            stored = upgrade(instance, stored)
            if isinstance(stored, Stateful):
                return stored.state()
    names = {key: name for name, key in collect_keys(type(instance), "hyperparameter_keys").items()}
    for key, value in stored.attributes.items():
        if key in names or not ("." in key or is_builtin(type(instance))):
            vars(instance)[names.get(key, key)] = value
    arrays = dict(stored.arrays)
    children = get_children(instance)
    for key, child in list(children.items()):
        # As in `restore`, the last item of a list is the template of any further stored items.
        name, _, index = key.rpartition(".")
        if index.isdigit():
            for position in range(int(index) + 1, arrays[f"{name}.length"].item()):
                children.setdefault(f"{name}.{position}", child)
    for key, child in children.items():
        child_stored = Stored(strip_prefix(arrays, key), strip_prefix(stored.attributes, key))
        arrays |= add_prefix(key, _upgrade_state(child, child_stored, versions))
    return arrays
