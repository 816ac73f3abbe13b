"""`resume` adds trials and agents, and rejects any other change."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from agents import LinTS, LinUCB, Uniform
from bandit_gym import Results
from bandit_gym.cli import main
from bandit_gym.experiments.execution import runner
from tests.support.comparisons import run_comparison
from tests.support.paths import FIXTURES

INITIAL_AGENTS = {"ts": LinTS, "ucb": LinUCB}


@pytest.fixture(autouse=True)
def _enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_stored_comparison(agents=INITIAL_AGENTS, trials=2, out="run", **options):
    return run_comparison(agents, trials=trials, horizon=20, out=out, **options)


def assert_same_trials(actual, expected):
    pd.testing.assert_frame_equal(actual.drop(columns="seconds"), expected.drop(columns="seconds"))


def test_extended_run_equals_a_single_complete_run():
    initial_trials = run_stored_comparison().trials
    agents = {"new": Uniform, "ucb": LinUCB, "wide": partial(LinUCB, alpha=3), "ts": LinTS}
    run_stored_comparison(agents, 4, resume=True)
    actual = Results.load("run")
    expected = run_stored_comparison(agents, 4, "complete")
    assert_same_trials(actual.trials, expected.trials)
    np.testing.assert_equal(actual.regret, expected.regret)
    assert actual.settings == expected.settings
    assert set(initial_trials["seconds"]) < set(actual.trials["seconds"])  # No trial ran twice.


def test_released_run_resumes_if_the_package_versions_match(monkeypatch):
    directory = shutil.copytree(FIXTURES / "resumable-v2", Path("run").absolute())
    monkeypatch.syspath_prepend(FIXTURES / "resumable-v2")
    initial_trials = Results.load_trials(directory)
    stored_versions = Results.load(directory, "regret:n_offline=10").settings["versions"]
    monkeypatch.setattr(runner, "get_main_versions", lambda: stored_versions)
    monkeypatch.setattr(runner, "get_installed_versions", dict)
    for options in (["--out=run", "--resume"], ["--out=complete"]):
        arguments = ["run", "run/study.toml", "--trials=3", "--jobs=1", *options]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
    actual = Results.load_trials(directory)
    assert_same_trials(actual, Results.load_trials("complete"))
    assert set(initial_trials["seconds"]) < set(actual["seconds"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trials": 1}, "trials was 2 and is now 1"),
        ({"agents": {"ts": LinTS}}, "comparison/ucb, which is now missing"),
        ({"agents": {"ts": LinUCB, "ucb": LinTS}}, "comparison/ts/agent was"),
        ({"feedback_every": 2}, "feedback_every was 1"),
        (
            {
                "trials": 3,
                "agents": {"a": Uniform, "b": partial(LinUCB, alpha=-1)} | INITIAL_AGENTS,
            },
            "alpha",
        ),
    ],
)
@pytest.mark.slow
def test_rejected_resume_leaves_the_run_unchanged(changes, message):
    expected = run_stored_comparison()
    with pytest.raises(ValueError, match=message):
        run_stored_comparison(resume=True, **changes)
    actual = Results.load("run")
    pd.testing.assert_frame_equal(actual.trials, expected.trials)
    assert actual.settings == expected.settings


@pytest.mark.parametrize(
    ("package", "is_imported"), [("pandas", True), ("used", True), ("unused", False)]
)
@pytest.mark.slow
def test_resume_rejects_a_new_version_of_an_imported_package(package, is_imported, monkeypatch):
    def install_version(version):
        fields = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        (metadata_directory / "METADATA").write_text(fields)

    def create_importing_agent(*args, seed):
        __import__("used")
        return Uniform(*args, seed=seed)

    metadata_directory = Path("site", f"{package}-1.dist-info")
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "top_level.txt").write_text(package)
    Path("site/used.py").touch()
    monkeypatch.syspath_prepend(Path("site").absolute())
    agents = {"a": create_importing_agent}
    install_version("1.0")
    run_stored_comparison(agents)
    install_version("2.0")
    if is_imported:
        with pytest.raises(ValueError, match=f"{package} was '1.0' and is now '2.0'"):
            run_stored_comparison(agents, resume=True)
    else:
        assert len(run_stored_comparison(agents, 3, resume=True).trials) == 3
