"""The state of agents and models as named arrays, under keys that no Python rename changes."""

from .defaults import create_instance
from .stateful import Stateful, StorageKeys, Stored, Upgrades, add_prefix, strip_prefix

__all__ = [
    "Stateful",
    "StorageKeys",
    "Stored",
    "Upgrades",
    "add_prefix",
    "create_instance",
    "strip_prefix",
]
