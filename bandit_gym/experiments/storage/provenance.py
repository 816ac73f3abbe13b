"""A run's configuration and package versions as JSON data, to cite and to compare on resuming."""

import inspect
import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..trial_spec import TrialSpec

_MAIN_PACKAGES = (
    "bandit-shift-gym",
    "gymnasium",
    "numba",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "stable-baselines3",
    "torch",
)


def get_main_versions() -> dict[str, str]:
    """Return the versions of Python and of the main packages, which a report cites."""
    versions = {"python": platform.python_version()}
    for package in _MAIN_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def get_installed_versions() -> dict[str, str]:
    """Return the version of every installed package, as an agent may import any of them."""
    # Of two copies, the first on `sys.path` is the one that is imported.
    headers = (package.metadata for package in reversed(list(metadata.distributions())))
    return {fields["Name"]: fields["Version"] for fields in headers if fields and "Name" in fields}


def describe_value(value: Any) -> Any:
    """Return JSON data that changes with `value`, using checksums for code, files and objects."""
    if isinstance(value, TrialSpec):
        return describe_value(vars(value))
    if isinstance(value, EnvSpec):
        return {"id": value.id, "kwargs": describe_value(value.kwargs)}
    if isinstance(value, partial):
        arguments = dict(enumerate(value.args)) | value.keywords
        return {"factory": describe_value(value.func), "settings": describe_value(arguments)}
    if isinstance(value, Mapping):
        return {str(key): describe_value(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.size <= 1000:
        return describe_value(value.tolist())
    if isinstance(value, list | tuple):
        return [describe_value(item) for item in value]
    if isinstance(value, str | Path):
        with suppress(OSError, ValueError):
            if Path(value).is_file():
                return f"{value} #{_compute_checksum(Path(value).read_bytes())}"
        return str(value)
    if value is None or isinstance(value, int | float):
        return value
    if inspect.isclass(value) or inspect.isfunction(value):
        return f"{value.__module__}:{value.__qualname__} #{_compute_code_checksum(value)}"
    return f"{type(value).__qualname__} #{_compute_checksum(value)}"


def _compute_code_checksum(code: Any) -> str:
    """Return a checksum of the source of `code` and, for a function, of the values it uses."""
    inputs = []
    with suppress(OSError, TypeError):  # Code typed at a prompt has no source.
        inputs.append(inspect.getsource(code))
    if inspect.isfunction(code):
        closure = inspect.getclosurevars(code)
        used = [*closure.nonlocals.values(), *closure.globals.values(), *(code.__defaults__ or ())]
        inputs += [_compute_checksum(value) for value in used if not inspect.ismodule(value)]
        inputs += [repr(value) for value in code.__code__.co_consts if not inspect.iscode(value)]
    return _compute_checksum(inputs)


def _compute_checksum(value: Any) -> str:
    if hasattr(value, "state_dict") and not inspect.isclass(value):
        # A torch module's pickle contains memory addresses.
        value = repr(value), [tensor.cpu().numpy() for tensor in value.state_dict().values()]
    try:
        return joblib.hash(value)[:12]
    except Exception:  # An in-process run does not require `value` to be picklable.
        return "unknown"
