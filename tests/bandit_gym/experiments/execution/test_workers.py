"""Agents that exit, crash or hang, and the lifetime of worker processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from numba.extending import overload

from agents import Uniform
from bandit_gym import Results
from bandit_gym.cli import main
from tests.support.comparisons import run_comparison

AGENT_SOURCE = """
import ctypes, os, re, sys, time

FAULTS = {
    "exit": lambda: sys.exit(0),
    "hard_exit": lambda: os._exit(0),
    "error_exit": lambda: os._exit(1),
    "segfault": lambda: ctypes.string_at(0),
    "sleep": lambda: time.sleep(600),
    "spin": lambda: re.match("(a+)+b", "a" * 99),  # It never releases the GIL.
}

class Agent:
    arm = 0

    def __init__(self, *args, seed, fault=None, method="act", failing_seed=None):
        self.fault = fault if failing_seed in (None, seed) else None
        self.method = method
        self.inject_fault("init")

    def act(self, observation):
        self.inject_fault("act")
        return self.arm

    def update(self, observation, action, reward):
        pass

    def inject_fault(self, method):
        if self.fault and method == self.method:
            open(f"{os.getpid()}.pid", "w").close()
            FAULTS[self.fault]()
"""
RUN_ARGUMENTS = ["run", "--env=QuadrantShift-v0", "--set=horizon=5", "--trials=2", "--out=out"]
FIRST_AGENT_SEED = 728221611


@pytest.fixture(autouse=True)
def _write_agent_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("faulty.py").write_text(AGENT_SOURCE)
    yield
    sys.modules.pop("faulty", None)


def read_worker_pids():
    return [int(path.stem) for path in Path().glob("*.pid")]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


def assert_processes_end(processes):
    wait_until(lambda: not any(map(is_running, processes)), timeout=30)
    running_processes = list(filter(is_running, processes))
    for process in running_processes:
        process.kill()
    assert not running_processes


@pytest.mark.parametrize(
    ("jobs", "causes"),
    [
        ("1", {"exit": "SystemExit(0)", "hard_exit": "exit status 0", "spin": "timed out"}),
        ("1", {"error_exit": "exit status 1"}),
        ("2", {"segfault": "Segmentation fault", "sleep, method=init": "timed out after 1 s"}),
    ],
)
@pytest.mark.slow
def test_crash_or_timeout_fails_only_its_trial(jobs, causes):
    expected = {
        f"faulty:Agent(failing_seed={FIRST_AGENT_SEED}, fault={fault})": cause
        for fault, cause in causes.items()
    }
    agent_options = [f"--agent={label}" for label in [*expected, "faulty:Agent"]]
    arguments = [*RUN_ARGUMENTS, *agent_options, "--jobs", jobs, "--timeout", "1"]
    assert CliRunner().invoke(main, arguments).exit_code == 1
    failures = pd.read_csv("out/failures.csv", index_col="agent")
    assert failures["trial"].to_dict() == dict.fromkeys(expected, 0)
    for label, cause in expected.items():
        assert cause in failures.loc[label, "error"]
    assert Results.load("out").trials["regret"].count() == len(expected) + 2
    assert "Failed: faulty" in Path("out/report.md").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:1 trials failed")
@pytest.mark.parametrize(("sleep_seconds", "failure_count"), [(0, 0), (1, 1)])
@pytest.mark.slow
def test_timeout_counts_the_time_around_compilation_only(sleep_seconds, failure_count):
    def create_compiling_agent(*args, seed):
        def compile_slowly():
            pass

        overload(compile_slowly)(lambda: time.sleep(2) or (lambda: 0))
        if seed == FIRST_AGENT_SEED:
            time.sleep(sleep_seconds)
            numba.njit(lambda: compile_slowly())()
            time.sleep(sleep_seconds)
        return Uniform(*args, seed=seed)

    results = run_comparison({"a": create_compiling_agent}, trials=2, horizon=5, timeout=1.5)
    assert len(results.failures) == failure_count


@pytest.mark.skipif(sys.platform != "linux", reason="only SIGIO ends a worker that holds the GIL")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
@pytest.mark.slow
def test_workers_end_with_a_killed_run(signal_name):
    command = [sys.executable, "-m", "bandit_gym", *RUN_ARGUMENTS, "--jobs", "2"]
    command += ["--agent", "faulty:Agent(fault=spin)", "--agent", "faulty:Agent(fault=sleep)"]

    def restore_sigint():  # A shell's background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=restore_sigint) as run:
        wait_until(lambda: len(read_worker_pids()) >= 2)
        workers = list(map(psutil.Process, read_worker_pids()))
        run.send_signal(signal.Signals[signal_name])
    assert len(workers) == 2
    assert_processes_end(workers)


@pytest.mark.slow
def test_setup_error_ends_the_running_trials():
    def create_invalid_agent(*args, seed):
        wait_until(lambda: any(Path().glob("*.pid")))
        raise ValueError("invalid hyperparameter")

    def create_hanging_agent(*args, seed):
        Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)

    agents = {"invalid": create_invalid_agent, "hanging": create_hanging_agent}
    with pytest.raises(ValueError, match="invalid hyperparameter"):
        run_comparison(agents, trials=1, jobs=2)
    assert_processes_end([psutil.Process(p) for p in read_worker_pids() if psutil.pid_exists(p)])


@pytest.mark.slow
def test_idle_worker_is_reused_and_replaced_if_killed():
    def create_recording_agent(*args, seed):
        Path(f"{os.getpid()}.pid").touch()
        return Uniform(*args, seed=seed)

    agents = {"a": create_recording_agent}
    run_comparison(agents, timeout=60)
    run_comparison(agents, timeout=60)
    (pid,) = read_worker_pids()
    psutil.Process(pid).kill()
    assert run_comparison(agents, timeout=60).failures.empty
    assert len(read_worker_pids()) == 2


@pytest.mark.slow
def test_edited_agent_module_is_imported_again():
    agents = {"a": "faulty:Agent"}
    original = run_comparison(agents, timeout=60).final("a")
    Path("faulty.py").write_text(AGENT_SOURCE.replace("arm = 0", "arm = 1 + 1"))
    del sys.modules["faulty"]
    actual = run_comparison(agents, timeout=60).final("a")
    expected = run_comparison(agents).final("a")
    np.testing.assert_array_equal(actual, expected)
    assert not np.array_equal(actual, original)
