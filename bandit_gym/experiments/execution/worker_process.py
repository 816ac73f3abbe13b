"""The functions that run inside a worker process."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from ..storage.store import TrialResult
from ..trial_spec import TrialSpec
from .episode import SetupError, TrialTask, run_trial
from .thread_limits import WORKER_VARIABLES
from .watchdog import enforce_timeout, set_watchdog

# An idle worker waits this many seconds for another run, which then skips the library imports.
_IDLE_TIMEOUT = 300
_START_TIME = time.time()
_trial_specs: list[TrialSpec] = []


def initialize_worker(parent_pipe: Connection) -> None:
    """Make this process exit when `parent_pipe` closes, as it does however the parent ends."""

    def exit_with_parent() -> None:
        wait([parent_pipe])
        os._exit(1)

    multiprocessing.current_process().daemon = False  # An agent may start processes.
    threading.Thread(target=exit_with_parent, daemon=True).start()
    # Compiled code that hangs holds the GIL, so that only a signal's default action can end it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC)  # Closing the pipe sends SIGIO.


def has_stale_modules() -> bool:
    """Return whether an imported module's file has changed since this process started."""
    set_watchdog(None)
    for module in list(sys.modules.values()):
        with suppress(KeyError, OSError, TypeError):
            if Path(vars(module)["__file__"]).stat().st_ctime > _START_TIME:
                return True
    return False


def load_trial_specs(pickled_specs: bytes, directory: Path, variables: dict[str, str]) -> None:
    """Adopt a run's working `directory` and environment `variables`, and unpickle its specs."""
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(variables | WORKER_VARIABLES)
    try:
        _trial_specs[:] = pickle.loads(pickled_specs)
    except Exception as error:
        raise SetupError(f"a worker cannot load the agents or environments: {error!r}") from None


def run_task(task: TrialTask, timeout: float | None) -> TrialResult:
    """Run one trial of the loaded specs. The process exits if it exceeds `timeout` seconds."""
    try:
        with enforce_timeout(timeout):
            return run_trial(_trial_specs[task.spec_index], task)
    finally:
        set_watchdog(_IDLE_TIMEOUT)
        if sys.stdout:
            sys.stdout.flush()
