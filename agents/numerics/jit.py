"""JIT compilation with Numba, and the invalidation of its disk cache."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])


def jit_compile(function: F) -> F:
    """Compile `function` on first use and cache it on disk.

    The compiler may reorder floating-point sums, but preserves NaN and infinity.
    """
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
    # Numba inlines callees and constants, but invalidates its cache only when the function's own
    # file changes. The cache is keyed by name, so a hash of the dependencies goes into the name.
    function.__qualname__ += f"_{_hash_module(sys.modules[function.__module__])}"
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache directory is writable.
        return cast(F, numba.njit(**options)(function))


@cache
def _hash_module(module: ModuleType) -> str:
    """Hash the source and constants of `module` and, recursively, its JIT-compiled imports."""
    digest = hashlib.sha256(Path(__file__).read_bytes())
    digest.update(Path(inspect.getfile(module)).read_bytes())
    for value in list(vars(module).values()):
        dependency = inspect.getmodule(value.py_func) if is_jitted(value) else value
        if dependency is module:
            continue
        if isinstance(dependency, ModuleType) and any(map(is_jitted, vars(dependency).values())):
            digest.update(_hash_module(dependency).encode())
        elif isinstance(value, int | float):
            digest.update(repr(value).encode())
    return digest.hexdigest()[:12]
