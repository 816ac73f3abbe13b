import re

import pandas as pd
import pytest
from click.testing import CliRunner

from bandit_gym.cli import main


@pytest.mark.slow
def test_reproduce_writes_a_complete_report(tmp_path):
    arguments = ["reproduce", "--trials", "2", "--out", str(tmp_path), "--jobs", "1"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    report = (tmp_path / "report.md").read_text("utf-8")
    figure_names = set(re.findall(r"\]\((\S+\.png)\)", report))
    assert figure_names == {path.name for path in tmp_path.glob("*.png")}
    assert {"replay-figure1.png", "replay-figure3.png", "hybrid-figure2.png"} <= figure_names
    trials = pd.read_csv(tmp_path / "trials.csv")
    regrets = trials.query("experiment == 'Q1-Q4' and agent == 'AR ε=0.5'")["regret"]
    assert re.search(rf"53\.9 ± 4\.6 +\| {regrets.mean():.1f} ±", report)
    assert "never does worse than online LinUCB.** Verdict" in report
