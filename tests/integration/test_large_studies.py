"""Interrupted runs, and clusters."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster
from torch import nn

import bandit_gym
from agents import LinTS, NeuralLinear
from bandit_gym import Results

RUN_OPTIONS = {"trials": 150, "env_kwargs": {"horizon": 2000}, "progress": False}


@pytest.fixture(scope="module")
def expected_regret():
    return bandit_gym.compare("QuadrantShift-v0", {"a": LinTS}, jobs=1, **RUN_OPTIONS).regret["a"]


def read_stored_trials(directory):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{directory}/results.sqlite?mode=ro", uri=True)) as database,
    ):
        return database.execute("SELECT trial, record FROM trials").fetchall()
    return []


def wait_for_trials(directory, count):
    deadline = time.monotonic() + 120
    while len(read_stored_trials(directory)) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_resumed_run_equals_an_uninterrupted_run(signal_number, expected_regret, tmp_path):
    out = tmp_path / "run"
    command = [sys.executable, "-m", "bandit_gym", "run", "--env", "QuadrantShift-v0", "--out", out]
    command += ["--set", "horizon=2000", "--agent", "LinTS", "--trials", "150", "--jobs", "1"]
    # A shell's background job inherits an ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=restore_sigint) as process:
        wait_for_trials(out, 5)
        process.send_signal(signal_number)
    with pytest.raises(ValueError, match="resume it"):
        Results.load(out)
    finished_trials = read_stored_trials(out)

    def capture_stderr(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True, text=True).stderr

    assert "nothing is overwritten" in capture_stderr()
    assert "seed was 0 and is now 1" in capture_stderr("--resume", "--seed", "1")
    assert "Error" not in capture_stderr("--resume")
    # Equal timings show that these trials did not run again.
    assert set(finished_trials) < set(read_stored_trials(out))
    np.testing.assert_array_equal(Results.load(out).regret["LinTS"], expected_regret)


@pytest.mark.parametrize("is_network_weight", [False, True])
def test_resume_rejects_a_changed_closure_or_network(is_network_weight, tmp_path):
    def run_with_value(value, **options):
        hyperparameters = {"alpha": value}
        network = nn.Sequential(nn.Linear(1, 2, bias=False))
        nn.init.constant_(network[0].weight, value)
        factories = (
            lambda *args, seed: LinTS(*args, seed=seed, **hyperparameters),
            partial(NeuralLinear, network=network),
        )
        options |= {"env_kwargs": {"horizon": 5}, "jobs": 1, "out": tmp_path, "progress": False}
        return bandit_gym.compare(
            "BiasedArms-v0", {"a": factories[is_network_weight]}, 1, **options
        )

    expected = run_with_value(1.0)
    assert run_with_value(1.0, resume=True).trials.equals(expected.trials)
    with pytest.raises(ValueError, match="cannot resume"):
        run_with_value(2.0, resume=True)


def test_cluster_that_loses_a_worker_gives_the_local_results(expected_regret, tmp_path):
    cluster_options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(**cluster_options) as cluster:
        with Client(cluster) as client:
            worker_pid = min(client.run(os.getpid).values())
        trial_counts_at_kill = []

        def kill_worker_during_run():
            wait_for_trials(tmp_path, 5)
            os.kill(worker_pid, signal.SIGKILL)
            trial_counts_at_kill.append(len(read_stored_trials(tmp_path)))

        kill_thread = threading.Thread(target=kill_worker_during_run)
        kill_thread.start()
        options = {"scheduler": cluster.scheduler_address, "out": tmp_path}
        results = bandit_gym.compare("QuadrantShift-v0", {"a": LinTS}, **options, **RUN_OPTIONS)
        kill_thread.join()
    assert trial_counts_at_kill[0] < 150
    np.testing.assert_array_equal(results.regret["a"], expected_regret)
