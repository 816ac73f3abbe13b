"""Merging the settings of a resumed run, which may extend the stored run but not alter it."""

import json
from collections.abc import Iterator
from importlib import metadata
from typing import Any

from .store import RunSettings


def merge_settings(stored: RunSettings, requested: RunSettings) -> RunSettings:
    """Return `requested`, renumbered so that each stored trial keeps its entry id.

    Raises:
        ValueError: If `requested` does anything but add trials, agents and experiments.
    """
    if conflict := next(_find_conflicts(stored, requested), None):
        raise ValueError(conflict)
    entry_ids: dict[int, int] = {}
    for name, stored_ids in stored["experiments"].items():
        for label, entry_id in stored_ids.items():
            if entry_id not in entry_ids.values():
                entry_ids.setdefault(requested["experiments"][name][label], entry_id)
    entries = list(stored["entries"])
    for index, entry in enumerate(requested["entries"]):
        if entry_ids.setdefault(index, len(entries)) == len(entries):
            entries.append(entry)
        entries[entry_ids[index]] = entry
    experiments = {
        name: {label: entry_ids[index] for label, index in indices.items()}
        for name, indices in requested["experiments"].items()
    }
    imported = stored.get("imported", [])
    return requested | {"entries": entries, "experiments": experiments, "imported": imported}


def _find_conflicts(stored: RunSettings, requested: RunSettings) -> Iterator[str]:
    """Yield a message for each change that would invalidate the stored trials."""
    yield from _find_differences(stored["versions"], requested["versions"], "versions")
    yield from _find_changed_packages(stored, requested)
    for name, stored_ids in stored["experiments"].items():
        for label, entry_id in stored_ids.items():
            if label not in requested["experiments"].get(name, {}):
                yield f"it has {name}/{label}, which is now missing; resuming can only add"
                continue
            old_entry = stored["entries"][entry_id]
            new_entry = requested["entries"][requested["experiments"][name][label]]
            new_entry = new_entry | {"trials": min(old_entry["trials"], new_entry["trials"])}
            yield from _find_differences(old_entry, new_entry, f"{name}/{label}")


def _find_changed_packages(stored: RunSettings, requested: RunSettings) -> Iterator[str]:
    """Yield a message for each package that the stored trials imported in another version."""
    old = stored.get("installed", {})
    new = requested["installed"]
    if changed := {name for name in old.keys() & new.keys() if old[name] != new[name]}:
        packages = metadata.packages_distributions()
        used = {name for module in stored.get("imported", []) for name in packages.get(module, [])}
        for name in sorted(changed & used):
            yield f"versions/{name} was {old[name]!r} and is now {new[name]!r}"


def _find_differences(old: Any, new: Any, path: str) -> Iterator[str]:
    """Yield a message for each leaf at which the JSON values `old` and `new` differ."""
    if isinstance(old, list) and isinstance(new, list):
        old = dict(enumerate(old))
        new = dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            values = old.get(key, "unset"), new.get(key, "unset")
            yield from _find_differences(*values, f"{path}/{key}")
    elif json.dumps(old) != json.dumps(new):
        yield f"{path} was {old!r} and is now {new!r}"
