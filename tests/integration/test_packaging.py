import os
import subprocess
import sys
from pathlib import Path

from tests.support.paths import ROOT


def test_installed_wheel_runs_outside_the_checkout(tmp_path):
    site_directory = tmp_path / "site"
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--target", site_directory]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    program = """
import agents, bandit_gym
from bandit_gym.cli.reproduce import PAPER_STUDIES
from bandit_gym.experiments.study import STUDIES_DIRECTORY, Study
from bandit_gym.experiments.toml import read_toml
for name in PAPER_STUDIES:
    assert read_toml(STUDIES_DIRECTORY / f"{name}.toml", Study).build_plan()
print(agents.__file__, STUDIES_DIRECTORY, sep="\\n")
"""
    variables = os.environ | {"PYTHONPATH": str(site_directory)}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=variables, text=True
    )
    paths = map(Path, output.splitlines())
    assert [path.is_relative_to(site_directory) for path in paths] == [True, True]
