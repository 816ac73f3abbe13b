"""Constructor defaults, which a file stores so that a later change to them cannot alter it.

Built-in constructors are wrapped to record their defaults and to substitute stored ones. A
user-defined constructor is never wrapped: its defaults are read from its signature on saving, and
passed as keyword arguments on loading.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar

from .type_ids import get_type_id, is_builtin

T = TypeVar("T")
# Default values by type id, then by parameter name.
Defaults = dict[str, dict[str, Any]]
INPUT_PARAMETERS = ("observation_space", "action_space", "offline_dataset")
_stored_defaults: ContextVar[Defaults] = ContextVar("stored_defaults")


class _OptionalParameter(NamedTuple):
    name: str
    default: Any
    position: float  # Infinite for a keyword-only parameter.


def get_parameters(cls: Any) -> list[inspect.Parameter]:
    """Return the parameters of `cls.__init__` after `self`."""
    return list(inspect.signature(cls.__init__).parameters.values())[1:]


def record_defaults(cls: Any) -> Callable[..., None]:
    """Return `cls.__init__`, wrapped to record each default that a call uses.

    Inside `override_defaults`, the wrapper substitutes the stored values.
    """
    constructor = cls.__init__
    type_id = get_type_id(cls)
    parameters = _get_optional_parameters(cls)

    @wraps(constructor)
    def initialize_with_defaults(self: Any, *args: Any, **kwargs: Any) -> None:
        stored = _stored_defaults.get({}).get(type_id, {})
        defaults = {
            name: stored.get(name, default)
            for name, default, position in parameters
            if name not in kwargs and position >= len(args)
        }
        vars(self).setdefault("_used_defaults", {})[type_id] = defaults
        constructor(self, *args, **kwargs, **defaults)

    return initialize_with_defaults if parameters else constructor


def get_defaults(instance: object) -> Defaults:
    """Return the defaults that were in effect when `instance` was constructed."""
    defaults = {
        get_type_id(cls): {name: default for name, default, _ in _get_optional_parameters(cls)}
        for cls in _get_user_classes(type(instance))
    }
    for type_id, values in vars(instance).get("_used_defaults", {}).items():
        defaults[type_id] = defaults.get(type_id, {}) | values
    return defaults


@contextmanager
def override_defaults(defaults: Defaults) -> Iterator[None]:
    """Make built-in constructors and `create_instance` use `defaults`, in this thread only."""
    token = _stored_defaults.set(defaults)
    try:
        yield
    finally:
        _stored_defaults.reset(token)


def create_instance(factory: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `factory`, which may be a user-defined class, and return the result.

    Inside `override_defaults`, each default that has changed since the file was saved is passed
    as a keyword argument with its stored value.
    """
    while isinstance(factory, partial):
        args = factory.args + args
        kwargs = factory.keywords | kwargs
        factory = factory.func
    changed = _find_changed_defaults(factory, len(args), kwargs)
    while any(changed.values()):
        keywords = {name: value for values in changed.values() for name, value in values.items()}
        try:
            instance = factory(*args, **kwargs, **keywords)
        except TypeError:  # A subclass passes that argument itself, so the default is unused.
            changed.popitem()
        else:
            vars(instance).setdefault("_used_defaults", {}).update(changed)
            return instance
    return factory(*args, **kwargs)


def _find_changed_defaults(factory: Any, argument_count: int, kwargs: Mapping) -> Defaults:
    """Return the stored defaults that differ from today's and that a keyword can reach."""
    changed: Defaults = {}
    stored_defaults = _stored_defaults.get({})
    shadowed_names = set(kwargs)
    for cls in _get_user_classes(factory) if stored_defaults else ():
        stored = stored_defaults.get(get_type_id(cls), {})
        changed[get_type_id(cls)] = {
            name: stored[name]
            for name, default, position in _get_optional_parameters(cls)
            if name not in shadowed_names and position >= argument_count
            if repr(stored.get(name, default)) != repr(default)
        }
        parameters = get_parameters(cls)
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            break
        shadowed_names.update(parameter.name for parameter in parameters)
    return changed


def _get_user_classes(factory: Any) -> list[type]:
    """Return the user-defined stateful classes with a constructor in the MRO of `factory`."""
    return [
        cls
        for cls in getattr(factory, "__mro__", ())
        if "__init__" in vars(cls) and hasattr(cls, "storage_keys") and not is_builtin(cls)
    ]


def _get_optional_parameters(cls: type) -> list[_OptionalParameter]:
    """Return the constructor's parameters that have a default, except the inputs and the seed."""
    return [
        _OptionalParameter(
            parameter.name,
            parameter.default,
            position if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else math.inf,
        )
        for position, parameter in enumerate(get_parameters(cls))
        if parameter.default is not parameter.empty
        and parameter.kind is not parameter.POSITIONAL_ONLY
        and parameter.name not in (*INPUT_PARAMETERS, "seed")
    ]
