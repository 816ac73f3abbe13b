"""The base class of stored objects, which converts their state to named arrays and back."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np

from .defaults import record_defaults
from .type_ids import is_builtin, register_builtin

T = TypeVar("T")
Upgrades = tuple[Callable[[Any, "Stored"], "Stored | Stateful"], ...]
# Maps each stored attribute to its key in a file.
StorageKeys = dict[str, str]
_NONE_MARKER = np.array(b"None")


@dataclass
class Stored:
    """The stored data of one object and its children, under dotted file keys.

    Attributes:
        arrays: The result of its `state()`.
        attributes: The values of its hyperparameters when it was saved.
    """

    arrays: dict[str, np.ndarray]
    attributes: dict[str, Any] = field(default_factory=dict)


class Stateful:
    """An object that its constructor arguments and its declared attributes fully determine.

    A state attribute is an array, a number, a string, None, a random generator, another `Stateful`
    or a list of these. Each subclass declares only the attributes that it adds. Built-in classes
    declare explicit keys, so that renaming a class or an attribute cannot affect a file.

    Attributes:
        type_id: The identifier of a built-in class in files. It is unique and never changes.
        storage_keys: The file key of each state attribute of a built-in class.
        hyperparameter_keys: The file key of each attribute of a built-in class that holds a
            hyperparameter, which a user may reassign after construction.
        state_names: The state attributes of a user-defined class, stored under their names.
        growing_names: The arrays whose shape may change. Those that start empty need no entry.
        upgrades: The functions that migrate stored data from each version of the class to the
            next; the current version is their count plus one. Each receives an object constructed
            from the file's arguments, without an offline dataset, and the `Stored` data. It
            returns the next `Stored`, or a fully rebuilt object.
    """

    type_id: ClassVar[str]
    storage_keys: ClassVar[StorageKeys] = {}
    hyperparameter_keys: ClassVar[StorageKeys] = {}
    state_names: ClassVar[tuple[str, ...]] = ()
    growing_names: ClassVar[tuple[str, ...]] = ()
    upgrades: ClassVar[Upgrades] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if is_builtin(cls):
            register_builtin(cls)
            if "__init__" in vars(cls):
                cls.__init__ = record_defaults(cls)  # type: ignore[method-assign]

    def state(self) -> dict[str, np.ndarray]:
        """Return a copy of each state array by file key. Keys of child objects are dotted."""
        arrays: dict[str, np.ndarray] = {}
        for key, value in _iterate_state(self):
            if isinstance(value, Stateful):
                arrays |= add_prefix(key, value.state())
            elif isinstance(value, np.random.Generator):
                arrays[key] = np.array(json.dumps(value.bit_generator.state))
            elif value is None or isinstance(value, np.ndarray | np.generic | int | float | str):
                arrays[key] = np.array(_NONE_MARKER if value is None else value)
            else:
                raise TypeError(
                    f"cannot save {key} of type {type(value).__name__}: state_names may list "
                    f"arrays, numbers, strings, lists of them, and subclasses of agents.Agent"
                )
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Set the state from `arrays`, the `state()` of an object with the same arguments."""
        resizable_names = _collect_names(type(self), "growing_names")
        for name, key in get_storage_keys(type(self)).items():
            value = _restore_value(getattr(self, name), key, arrays, name in resizable_names)
            setattr(self, name, value)


def collect_keys(cls: type, declaration: str) -> StorageKeys:
    """Merge the `StorageKeys` that `cls` and its base classes assign to `declaration`."""
    return {
        name: key for base in cls.__mro__ for name, key in vars(base).get(declaration, {}).items()
    }


def get_storage_keys(cls: type) -> StorageKeys:
    """Return the file key of each state attribute of `cls` and its base classes."""
    user_keys = {name: name for name in _collect_names(cls, "state_names")}
    return user_keys | collect_keys(cls, "storage_keys")


def get_children(parent: Stateful) -> dict[str, Stateful]:
    """Return the `Stateful` objects that `parent` holds directly, by file key."""
    return {key: value for key, value in _iterate_state(parent) if isinstance(value, Stateful)}


def add_prefix(prefix: str, entries: Mapping[str, T]) -> dict[str, T]:
    """Return `entries` with `prefix` and a dot before each key."""
    return {f"{prefix}.{key}": value for key, value in entries.items()}


def strip_prefix(entries: Mapping[str, T], prefix: str) -> dict[str, T]:
    """Return the `entries` whose keys start with `prefix` and a dot, with both removed."""
    start = f"{prefix}."
    return {key[len(start) :]: value for key, value in entries.items() if key.startswith(start)}


def _collect_names(cls: type, declaration: str) -> list[str]:
    """Concatenate the names that `cls` and its base classes list in `declaration`."""
    return [name for base in cls.__mro__ for name in vars(base).get(declaration, ())]


def _iterate_state(instance: Stateful) -> Iterator[tuple[str, Any]]:
    """Yield the file key and value of each state attribute, with lists flattened."""
    for name, key in get_storage_keys(type(instance)).items():
        yield from _flatten_value(key, getattr(instance, name))


def _flatten_value(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield `value` under `key` or, for a list or tuple, its length and then each item."""
    if type(value) not in (list, tuple):
        yield key, value
        return
    yield f"{key}.length", len(value)
    for index, item in enumerate(value):
        yield from _flatten_value(f"{key}.{index}", item)


def _restore_value(
    template: Any, key: str, arrays: Mapping[str, np.ndarray], is_resizable: bool
) -> Any:
    """Return the value stored under `key`, given the `template` that the constructor assigned."""
    if isinstance(template, Stateful):
        template.restore(strip_prefix(arrays, key))
        return template
    if type(template) in (list, tuple):
        length = arrays[f"{key}.length"].item()
        # Appended items start as copies of the last one, made before any item is restored.
        last_item = template[-1] if template else None
        items = [
            *template[:length],
            *(copy.deepcopy(last_item) for _ in range(len(template), length)),
        ]
        return type(template)(
            _restore_value(item, f"{key}.{index}", arrays, is_resizable)
            for index, item in enumerate(items)
        )
    array = arrays[key]
    if isinstance(template, np.random.Generator):
        template.bit_generator.state = json.loads(array.item())
        return template
    if array.dtype == _NONE_MARKER.dtype:
        return None
    if not isinstance(template, np.ndarray):
        return array.copy() if array.ndim else array.item()
    # JIT-compiled functions do no bounds checks.
    if template.size and template.ndim and not is_resizable and array.shape != template.shape:
        raise ValueError(f"{key} has shape {array.shape}, expected {template.shape}")
    return array.copy()
