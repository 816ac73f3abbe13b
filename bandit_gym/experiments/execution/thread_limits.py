"""One numerical thread per trial, so that no result depends on the number of jobs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
import scipy.linalg  # noqa: F401 (loads the BLAS that numba calls, so that it can be limited)
from threadpoolctl import threadpool_limits

_VARIABLES = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "BLIS")}
WORKER_VARIABLES = _VARIABLES | {"NUMBA_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit this process's BLAS, OpenMP and torch to one thread, and restore them afterwards."""
    original_variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    torch = sys.modules.get("torch")
    thread_count = torch.get_num_threads() if torch else joblib.cpu_count(only_physical_cores=True)
    os.environ.update(_VARIABLES)  # Torch reads them if a trial is the first to import it.
    try:
        with threadpool_limits(1):
            if torch:
                torch.set_num_threads(1)
            yield
    finally:
        for name in _VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(original_variables)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(thread_count)
