import gzip

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import agents
from bandit_gym import Results
from bandit_gym.cli import main
from bandit_gym.experiments.leaderboard import tuning
from bandit_gym.experiments.leaderboard.agent_configs import read_agent_configs
from tests.support.paths import FIXTURES
from tests.support.synthetic_tables import create_patient_table


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def run_leaderboard(output_directory, *arguments):
    return run_command(
        "leaderboard", "--no-zoo", "--jobs", 1, "--out", output_directory, *arguments
    )


@pytest.mark.slow
def test_user_agent_is_paired_with_shipped_results_and_its_report_regenerates(tmp_path):
    shipped_label = "LinUCB, no log (tuned)"
    hyperparameters = read_agent_configs()[shipped_label].tuned_hyperparameters["ball"]
    label = f"LinUCB({', '.join(f'{key}={value}' for key, value in hyperparameters.items())})"
    result = run_leaderboard(tmp_path, "--family", "ball", "--trials", 2, "--agent", label)
    assert "agents did not run" in result.output
    table = pd.read_csv(tmp_path / "scenarios.csv").set_index(["agent", "scenario"])
    # Without logged data, the user's agent is identical to the shipped one.
    no_log_regret = table["relative_regret"] / (1 - table["gain"])
    np.testing.assert_allclose(no_log_regret[label], no_log_regret[shipped_label], rtol=0.05)
    assert table["relative_regret_low"].isna().all()

    copy_directory = tmp_path / "copy"
    assert (
        run_command("report", tmp_path, "--format", "svg", "--out", copy_directory).exit_code == 0
    )
    assert "HybridLinUCB" in (copy_directory / "leaderboard.svg").read_text("utf-8")
    assert "HybridLinUCB" in (copy_directory / "tables.tex").read_text("utf-8")
    expected = (tmp_path / "scenarios.csv").read_bytes()
    assert (copy_directory / "scenarios.csv").read_bytes() == expected


def test_report_of_a_version_1_run_is_regenerated(tmp_path):
    fixture_path = FIXTURES / "leaderboard-v1.sqlite.gz"
    (tmp_path / "results.sqlite").write_bytes(gzip.decompress(fixture_path.read_bytes()))
    assert run_command("report", tmp_path).exit_code == 0
    assert (tmp_path / "report.md").read_text("utf-8").startswith("# Leaderboard v1")
    table = pd.read_csv(tmp_path / "scenarios.csv").query("agent == 'LinUCB'")
    np.testing.assert_allclose(table["relative_regret"], [0.01178808, 0.11221592], rtol=1e-5)


@pytest.mark.slow
def test_warfarin_file_adds_its_family_with_groups_reference_regret_and_trust(tmp_path):
    create_patient_table().to_csv(tmp_path / "iwpc.csv", index=False)
    arguments = [tmp_path / "out", "--family", "warfarin", "--trials", 1]
    arguments += ["--agent", "AdaptiveTransfer"]
    assert "--warfarin FILE" in run_leaderboard(*arguments).output
    result = run_leaderboard(*arguments, "--warfarin", tmp_path / "iwpc.csv")
    assert "(1 ranked)" in result.output
    assert "left out of warfarin: they are from other data" in result.output
    report = (tmp_path / "out/report.md").read_text("utf-8")
    assert "Asian" in report
    assert "fitted on all labels" in report
    trust = Results.load(tmp_path / "out", "warfarin/swapped").trust("AdaptiveTransfer")
    assert trust.shape == (100, 3)


def test_each_table_in_a_directory_gets_a_clean_and_a_swapped_scenario(tmp_path):
    x = np.random.default_rng(0).normal(size=200)
    directory = tmp_path / "tables"
    directory.mkdir()
    arguments = [tmp_path / "out", "--family", "tables", "--tables", directory, "--trials", 1]
    arguments += ["--agent", "LinUCB"]
    (directory / "README.md").write_text("Two tables.")
    assert "has no table" in run_leaderboard(*arguments).output
    pd.DataFrame({"x": x, "y": np.where(x > 0, "a", "b")}).to_csv(
        directory / "a.v2.CSV", index=False
    )
    pd.DataFrame({"x": x, "kind": np.where(x > 1, "a", "b")}).to_parquet(directory / "b.parquet")
    assert "'a.v2', 'b'" in run_leaderboard(*arguments, "--label", "c=y").output
    assert run_leaderboard(*arguments, "--label", "y", "--label", "b=kind").exit_code == 0
    table = pd.read_csv(tmp_path / "out/scenarios.csv").query("agent == 'LinUCB'")
    regret = table.set_index("scenario")["relative_regret"]
    assert len(regret) == 4
    assert regret["tables/a.v2-clean"] < 0.3 < regret["tables/a.v2-swapped"]


class OverExploringAgent(agents.EpsilonGreedy):
    def __init__(self, *args, seed, epsilon=0.9):
        super().__init__(*args, seed=seed, epsilon=epsilon)


@pytest.mark.statistical
def test_tune_lowers_regret_and_skips_rejected_candidates(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "CANDIDATE_COUNT", 4)
    monkeypatch.setattr(tuning, "TRIAL_COUNT", 1)
    label = f"{__name__}:OverExploringAgent"
    arguments = [tmp_path, "--family", "features", "--trials", 1, "--agent", label]
    assert "KEY=LOW:HIGH" in run_leaderboard(*arguments, "--tune", "epsilon=1").output
    assert "in features: {'epsilon': 0." in run_leaderboard(*arguments, "--tune").output
    regret = pd.read_csv(tmp_path / "scenarios.csv").groupby("agent")["relative_regret"].mean()
    assert regret[f"{label} (tuned)"] < 0.5 * regret[label]
