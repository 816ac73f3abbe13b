"""The stable identifiers under which files refer to classes."""

# Built-in classes by type id: the only code that a file can refer to.
BUILTIN_CLASSES: dict[str, type] = {}


def is_builtin(cls: type) -> bool:
    """Return whether `cls` is defined in this package."""
    return cls.__module__.startswith("agents.")


def get_type_id(cls: type) -> str:
    """Return the key under which a file stores the version and the defaults of `cls`."""
    return vars(cls)["type_id"] if is_builtin(cls) else f"own {cls.__name__}"


def register_builtin(cls: type) -> None:
    """Add `cls` to `BUILTIN_CLASSES`.

    Raises:
        TypeError: If `cls` declares no `type_id`, or one that another class has.
    """
    type_id = vars(cls).get("type_id")
    if not isinstance(type_id, str):
        raise TypeError(f"{cls!r} must declare a type_id, the string that identifies it in files")
    registered = BUILTIN_CLASSES.get(type_id, cls)
    if repr(registered) != repr(cls):  # Reloading a module defines the same class again.
        raise TypeError(f"{cls!r} has type_id {type_id!r}, which {registered!r} already uses")
    BUILTIN_CLASSES[type_id] = cls
