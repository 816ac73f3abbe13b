"""A timeout that ends the current process, and that excludes numba's compilation time.

Pebble's own timeout cannot be paused. The watchdog of `faulthandler` can be restarted, and is a
native thread, so it also fires while compiled code holds the GIL.
"""

import faulthandler
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

WATCHDOG_EXIT_CODE = 1
_NULL_DESCRIPTOR = os.open(os.devnull, os.O_WRONLY)


def set_watchdog(timeout: float | None) -> None:
    """Exit with `WATCHDOG_EXIT_CODE` in `timeout` seconds, replacing any earlier timeout."""
    if timeout is None:
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(max(timeout, 1e-3), file=_NULL_DESCRIPTOR, exit=True)


@contextmanager
def enforce_timeout(timeout: float | None) -> Iterator[None]:
    """Start the watchdog, and pause it while this thread compiles or loads numba functions."""
    if timeout is None:
        set_watchdog(None)
        yield
        return
    from numba.core import event

    class CompilationListener(event.Listener):
        def __init__(self, deadline: float) -> None:
            self.thread_id = os.getpid(), threading.get_ident()
            self.deadline = deadline
            self.depth = 0

        def on_start(self, event: object) -> None:
            self._update_watchdog(1)

        def on_end(self, event: object) -> None:
            self._update_watchdog(-1)

        def _update_watchdog(self, depth_change: int) -> None:
            if self.thread_id != (os.getpid(), threading.get_ident()):
                return
            # The deadline moves by (end time − start time) of the outermost compilation.
            previous_depth = self.depth
            self.depth += depth_change
            if 0 in (previous_depth, self.depth):
                self.deadline -= depth_change * time.monotonic()
                set_watchdog(None if self.depth else self.deadline - time.monotonic())

    set_watchdog(timeout)
    listener = CompilationListener(deadline=time.monotonic() + timeout)
    with event.install_listener("numba:compiler_lock", listener):
        yield
