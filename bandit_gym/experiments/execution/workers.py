"""Running trials in Pebble worker processes, locally or on a Dask cluster.

joblib distributes the tasks over local threads or Dask workers. Each of those passes its task to a
Pebble pool of one process, so that a crash or a hang fails only that trial.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import joblib
from joblib.externals.loky.backend.context import LokyContext
from joblib.externals.loky.backend.process import LokyProcess
from pebble import ProcessExpired, ProcessPool

from ..storage.store import TrialResult
from .episode import TrialTask, create_failed_result
from .thread_limits import WORKER_VARIABLES
from .watchdog import WATCHDOG_EXIT_CODE
from .worker_process import has_stale_modules, initialize_worker, load_trial_specs, run_task

# Reported in place of exit code 0, after which Pebble would wait for the task forever.
_ZERO_EXIT_CODE = 256


class _RunConfig(NamedTuple):
    """What all tasks of a run share."""

    run_id: str
    pickled_specs: bytes
    timeout: float | None


class _WorkerProcess(LokyProcess):
    """A process that, unlike those of `multiprocessing`, does not run the user's script again."""

    def start(self) -> None:
        # A daemon, such as a Dask worker, is denied children because they could be orphaned.
        # `initialize_worker` prevents that.
        multiprocessing.current_process().daemon = False
        self.daemon = True
        self.env = WORKER_VARIABLES
        super().start()

    @property
    def exitcode(self) -> int | None:
        return _ZERO_EXIT_CODE if super().exitcode == 0 else super().exitcode


class _WorkerContext(LokyContext):
    Process = _WorkerProcess


class _Worker:
    """One worker process, which is reused across trials and runs until it fails."""

    def __init__(self) -> None:
        reader, self._parent_pipe = multiprocessing.Pipe(duplex=False)
        self._pool = ProcessPool(1, 0, initialize_worker, [reader], _WorkerContext())
        self._import_path = _get_import_path()
        self.run_id = ""

    def call_function(self, function: Callable[..., Any], *args: Any) -> Any:
        """Return `function(*args)` from the process, and stop the process if the call raises."""
        try:
            future = self._pool.schedule(function, args)
            while not wait([future], timeout=0.1).done:
                if self.run_id in _cancelled_run_ids or not self._pool.active:
                    raise BrokenExecutor("the worker was stopped")
            return future.result()
        except BaseException:
            self.stop_process()
            raise

    def is_reusable(self, run_id: str) -> bool:
        """Return whether the process is alive, and has imported the code that `run_id` would."""
        if self.run_id == run_id:
            return self._pool.active
        self.run_id = ""
        with suppress(ProcessExpired, RuntimeError):
            is_same_path = self._import_path == _get_import_path()
            return is_same_path and not self.call_function(has_stale_modules)
        return False

    def stop_process(self) -> None:
        self._pool.stop()
        self._pool.join()
        self._parent_pipe.close()


_idle_workers: list[_Worker] = []
_cancelled_run_ids: set[str] = set()


def run_in_workers(
    pickled_specs: bytes,
    tasks: Iterable[TrialTask],
    jobs: int,
    timeout: float | None,
    scheduler: str | None,
) -> Generator[TrialResult, None, None]:
    """Yield each task's result, in any order. Closing the generator ends the running trials."""
    config = _RunConfig(uuid.uuid4().hex, pickled_specs, timeout)
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(joblib.parallel_config("threading"))
        else:
            try:
                from distributed import Client
            except ImportError as error:
                message = "scheduler requires the dask extra: pip install '.[dask]'"
                raise ImportError(message) from error
            stack.enter_context(Client(scheduler))
            stack.enter_context(joblib.parallel_config("dask", wait_for_workers_timeout=600))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")  # On closing early.
        # With batches of one, each trial is stored as soon as it finishes.
        parallel = joblib.Parallel(
            -1 if scheduler else jobs, return_as="generator_unordered", batch_size=1
        )
        calls = (joblib.delayed(_run_in_worker)(config, task) for task in tasks)
        stack.callback(_cancelled_run_ids.add, config.run_id)
        yield from stack.enter_context(closing(parallel(calls)))


def _run_in_worker(config: _RunConfig, task: TrialTask) -> TrialResult:
    """Return the result of `task`, which is a failure if its process crashes or times out."""
    worker = _acquire_worker(config.run_id)
    deadline = float("inf")
    try:
        if worker.run_id != config.run_id:
            worker.run_id = config.run_id
            worker.call_function(load_trial_specs, config.pickled_specs, Path.cwd(), {**os.environ})
        if config.timeout is not None:
            deadline = time.monotonic() + config.timeout
        result = worker.call_function(run_task, task, config.timeout)
    except ProcessExpired as error:
        code = 0 if error.exitcode == _ZERO_EXIT_CODE else error.exitcode
        status = f"exit status {code}" if code >= 0 else signal.strsignal(-code)
        cause = f"its process crashed or was killed ({status})"
        if code == WATCHDOG_EXIT_CODE and time.monotonic() >= deadline:
            cause = f"it timed out after {config.timeout:g} s"
    except BrokenExecutor as error:
        cause = f"its process crashed or was killed ({error})"
    else:
        _idle_workers.append(worker)
        return result
    trial_spec = pickle.loads(config.pickled_specs)[task.spec_index]
    return create_failed_result(trial_spec, task, None, cause)


def _acquire_worker(run_id: str) -> _Worker:
    """Return an idle worker that can run the tasks of `run_id`, or else a new one."""
    with suppress(IndexError):
        if (worker := _idle_workers.pop()).is_reusable(run_id):
            return worker
        worker.stop_process()
    return _Worker()


def _get_import_path() -> list[Path]:
    return [Path(directory).absolute() for directory in sys.path]
