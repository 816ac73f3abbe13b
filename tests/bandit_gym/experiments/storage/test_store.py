import resource
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bandit_gym import Results
from bandit_gym.cli import main
from bandit_gym.experiments.storage.store import FORMAT_VERSION
from tests.support.comparisons import run_comparison
from tests.support.paths import FIXTURES


def test_newer_and_damaged_results_are_rejected(tmp_path):
    path = run_comparison().save(tmp_path) / "results.sqlite"
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(ValueError, match="upgrade"):
        Results.load(tmp_path)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(ValueError, match="damaged"):
        Results.load(tmp_path)


def test_results_of_every_released_format_load():
    directories = list(FIXTURES.glob("results-v*"))
    assert len(directories) == FORMAT_VERSION
    for directory in directories:
        results = Results.load(directory)
        expected = pd.read_csv(directory / "trials.csv")["regret"]
        np.testing.assert_allclose(results.regret["adaptive"][:, -1], expected)
        assert results.trust("adaptive").shape == (20, 4)


def test_format_1_study_loads_every_experiment():
    directory = FIXTURES / "study-v1"
    tables = pd.read_csv(directory / "trials.csv").groupby("experiment")
    assert len(tables) == 3
    for name, expected in tables:
        results = Results.load(directory, name)
        np.testing.assert_allclose(results.trials["regret"], expected["regret"])
        assert np.isnan(results.reward["ucb"]).all()
        assert results.trust("adaptive").shape == (20, 4)
    assert "out of range" in Results.load(directory, "plain").failures["error"].iloc[0]


def test_format_2_study_with_obsolete_import_paths_loads_and_is_reported(tmp_path):
    directory = shutil.copytree(FIXTURES / "study-v2", tmp_path / "run")
    expected = pd.read_csv(directory / "trials.csv")
    pd.testing.assert_frame_equal(Results.load_trials(directory), expected)
    result = CliRunner().invoke(main, ["report", str(directory)], catch_exceptions=False)
    assert result.exit_code == 0
    figure_names = {path.name for path in directory.glob("*.png")}
    assert figure_names == {"plain.png", "plain.trust.png", "logs.png"}
    assert "A longer log helps." in (directory / "report.md").read_text("utf-8")


@pytest.mark.parametrize("max_file_size", [1000, 60_000])
@pytest.mark.slow
def test_full_disk_gives_a_one_line_error_and_a_resumable_run(max_file_size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FIXTURES / "resumable-v2")
    arguments = ["run", "--env=QuadrantShift-v0", "--set=horizon=2000", "--jobs=1"]
    arguments += ["--agent=cyclic_agent:CyclicAgent", "--trials=2", "--out=out"]
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    # A worker that starts under the limit keeps it, so a new import path prevents its reuse.
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, hard_limit))
        try:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("Error: cannot write out/results.sqlite")
    resume_option = ["--resume"] if any((tmp_path / "out").iterdir()) else []
    assert CliRunner().invoke(main, arguments + resume_option).exit_code == 0
