"""Constructor arguments: binding them to names, and encoding them as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..state.defaults import INPUT_PARAMETERS, get_parameters
from ..state.type_ids import BUILTIN_CLASSES, get_type_id

_CONTAINER_TYPES = {"list": list, "tuple": tuple, "dict": dict}


def bind_arguments(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return an agent's constructor arguments after the spaces and the dataset, by name.

    If any positional argument has no parameter name, the key "*" holds all positional ones.
    """
    names = [p.name for p in get_parameters(cls) if p.kind is p.POSITIONAL_OR_KEYWORD]
    named = {name: kwargs[name] for name in kwargs if name not in (*names[:3], *INPUT_PARAMETERS)}
    if len(args) > max(len(names), 3):
        return {"*": args[3:]} | named
    return dict(zip(names[3:], args[3:], strict=False)) | named


def encode_value(value: Any) -> dict[str, Any]:
    """Return `value` as a JSON object whose key tags its type.

    A built-in class is stored by type id, as "zoo". User code is stored by name only, as "own".
    """
    value = value.item() if isinstance(value, np.generic) else value
    value_type = type(value)
    name = getattr(value, "__name__", value_type.__name__)
    if value is None or isinstance(value, int | float | str):
        return {"value": value}
    if isinstance(value, type) and value in BUILTIN_CLASSES.values():
        return {"zoo": get_type_id(value)}
    if (value_type.__module__, name) == ("torch", "device"):
        return {"value": str(value)}
    if value_type in _CONTAINER_TYPES.values():
        items = [encode_value(item) for item in (value.items() if value_type is dict else value)]
        return {"own": name} if any("own" in item for item in items) else {name: items}
    if not callable(value) and not hasattr(value, "fit"):
        array = np.asarray(value)
        if array.dtype.kind in "biufU":
            return {"array": array.tolist(), "dtype": array.dtype.str}
    return {"own": name}


def decode_value(encoded: Mapping[str, Any]) -> Any:
    """Return the value that `encode_value` encoded, which must not be user code."""
    if "array" in encoded:
        return np.array(encoded["array"], encoded["dtype"])
    ((tag, value),) = encoded.items()
    if tag == "value":
        return value
    if tag != "zoo":
        return _CONTAINER_TYPES[tag](map(decode_value, value))
    if value not in BUILTIN_CLASSES:
        raise LookupError(f"type id {value!r} is not an agent or a model of this release")
    return BUILTIN_CLASSES[value]
