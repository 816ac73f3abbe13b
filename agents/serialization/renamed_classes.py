"""Matching an agent's user-defined classes to the names that they had when a file was saved."""

from collections.abc import Mapping

from ..state.type_ids import BUILTIN_CLASSES

_USER_PREFIX = "own "


def resolve_versions(stored: Mapping[str, int], current: Mapping[str, int]) -> dict[str, int]:
    """Return the `stored` versions, with those of renamed classes also under their new type ids.

    Both arguments come from `collect_versions`, so a renamed class has the same position among
    the classes whose name only one of them has.

    Raises:
        ValueError: If it is ambiguous which upgrades have run.
    """
    old_ids = [key for key in stored if key.startswith(_USER_PREFIX) and key not in current]
    new_ids = [key for key in current if key not in BUILTIN_CLASSES and key not in stored]
    if len(old_ids) != len(new_ids):  # Classes were also added or removed.
        old_ids = [key for key in old_ids if stored[key] > 1]
        new_ids = [key for key in new_ids if current[key] > 1]
    if old_ids and new_ids and len(old_ids) != len(new_ids):
        old_names, new_names = (
            ", ".join(key.removeprefix(_USER_PREFIX) for key in ids) for ids in (old_ids, new_ids)
        )
        raise ValueError(
            f"cannot match the upgrades of {old_names} to the classes {new_names}: rename classes "
            f"first, load and save the agent, and then add or remove classes"
        )
    return {**stored, **{new: stored[old] for old, new in zip(old_ids, new_ids, strict=False)}}
