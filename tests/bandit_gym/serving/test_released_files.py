"""Tests that agent files and decision files from release 0.2.0 keep working."""

import gzip
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import agents
from bandit_gym.cli import main
from bandit_gym.serving.deduplication import DeduplicationIndex
from tests.support.paths import ROOT

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures" / "serving-v1"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


@pytest.fixture(params=EXPECTED, autouse=True)
def expected(request, tmp_path, monkeypatch):
    """Copy one agent's files to the working directory, and return its recorded values."""
    monkeypatch.chdir(tmp_path)
    compressed = (FIXTURE_DIRECTORY / f"{request.param}.agent.gz").read_bytes()
    Path("a.agent").write_bytes(gzip.decompress(compressed))
    for name in ("batch-1.csv", "batch-2.csv"):
        shutil.copyfile(FIXTURE_DIRECTORY / f"{request.param}-{name}", name)
    return EXPECTED[request.param]


def run_command(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def assert_lift_equals(output, expected):
    """The release printed an interval for one look, which the confidence sequence contains."""
    lift = DeduplicationIndex.from_arrays(agents.load("a.agent").attachments).lift
    assert [f"{value:+.2f}" for value in lift.estimate_lift(False, 0.95)[:3]] == expected
    value, low, high = re.search(r"holdout: (\S+) \(95% interval (\S+) to (\S+)\)", output).groups()
    assert value == expected[0]
    assert float(low) < float(expected[1]) < float(expected[2]) < float(high)


def test_index_round_trips_with_the_same_keys_and_arrays():
    stored = dict(agents.load("a.agent").attachments)
    index = DeduplicationIndex.from_arrays(stored)
    assert (index.batch_count, index.processed_count, index.last_evicted_key) == (2, 110, 0)
    np.testing.assert_equal(index.to_arrays(), stored)


def test_stored_lift_is_preserved(expected):
    assert_lift_equals(run_command("arms a.agent"), expected["lift_before"])


def test_learned_decisions_are_duplicates():
    original = Path("a.agent").read_bytes()
    assert ": 0 rows learned, 80 already" in run_command("learn a.agent batch-1.csv")
    assert Path("a.agent").read_bytes() == original


def test_outstanding_decisions_are_learned_once(expected):
    for counts in (": 50 rows learned, 30 already", ": 0 rows learned, 80 already"):
        output = run_command("learn a.agent batch-2.csv")
        assert counts in output
        assert "160 learned in all" in output
        assert_lift_equals(output, expected["lift_after"])
    agent = agents.load("a.agent")
    means, stds = agent.estimates(agent.schema.encode({"device": "phone", "visits": 3}))
    if isinstance(agent, agents.AdaptiveTransfer):  # It opens by refitting another algorithm.
        assert (abs(means - expected["means"]) < stds).all()
    else:
        np.testing.assert_allclose(means, expected["means"], rtol=1e-5)


def test_new_batch_is_not_confused_with_released_batches():
    pd.read_csv("batch-1.csv")[["device", "visits"]].to_csv("contexts.csv", index=False)
    run_command("decide a.agent contexts.csv --out batch-3.csv")
    pd.read_csv("batch-3.csv").assign(spend=10).to_csv("batch-3.csv", index=False)
    assert ": 80 rows learned" in run_command("learn a.agent batch-3.csv")
    assert ": 50 rows learned" in run_command("learn a.agent batch-2.csv")
