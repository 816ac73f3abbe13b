"""An in-process interpreter for the manual's shell snippets.

`bandit-gym` commands run at a reduced size. For install and benchmark commands, it checks only that
the target exists.
"""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from bandit_gym.cli import main
from tests.support.paths import ROOT

TRIAL_COMMANDS = ("leaderboard", "reproduce", "run")
rng = np.random.default_rng(0)


def create_input_files():
    """Write the files that the manual assumes: logs, contexts, items and an agent module."""
    row_count = 300
    contexts = pd.DataFrame(
        {
            "device": rng.choice(["phone", "laptop"], row_count),
            "visits": rng.integers(1, 20, row_count),
            "months": rng.integers(1, 37, row_count),
            "age": rng.integers(18, 80, row_count),
        }
    )
    contexts.to_csv("customers.csv", index=False)
    contexts.assign(
        offer=rng.choice(["none", "coupon", "free shipping"], row_count),
        propensity=1 / 3,
        spend=rng.gamma(2, 10, row_count).round(2),
        visit=rng.integers(2, size=row_count),
        click=rng.integers(2, size=row_count),
    ).to_csv("offers.csv", index=False)
    items = pd.DataFrame({"item": [f"sku-{n}" for n in range(12)], "price": range(10, 70, 5)})
    items[:10].to_csv("items.csv", index=False)
    items.to_csv("new-items.csv", index=False)
    contexts.assign(
        item=rng.choice(items.item[:10], row_count),
        position=np.arange(row_count) % 3 + 1,
        propensity=0.1,
        click=rng.integers(2, size=row_count),
    ).to_csv("clicks.csv", index=False)
    page = (ROOT / "docs" / "own-agents.md").read_text("utf-8")
    agent_source = re.search(r"^class Greedy.*?\n\n\n", page, re.M | re.S)[0]
    Path("my_agents.py").write_text(f"import numpy as np\n{agent_source}")


def run_snippet(snippet):
    """Run or check each command in `snippet`, and raise AssertionError for an unknown one."""
    for line in snippet.replace("\\\n", "").replace("&&", "\n").splitlines():
        match shlex.split(line, comments=True):
            case [] | ["python", "-m", "venv", _] | ["source", ".venv/bin/activate"]:
                pass
            case ["bandit-gym", *arguments]:
                run_cli_command(arguments)
            case ["make", target]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text(), line
            case ["python", "-m", module, *_] if module.startswith("benchmarks."):
                assert (ROOT / f"{module.replace('.', '/')}.py").is_file(), line
            case ["python", script, *_]:
                assert (ROOT / script).is_file(), line
            case ["pip", "install", "--constraint", constraints, "."]:
                assert (ROOT / constraints).is_file(), line
                project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
                for extras in re.findall(r"\.\[(.*?)\]", line):
                    assert set(extras.split(",")) <= set(project["optional-dependencies"]), line
            case _:
                raise AssertionError(f"unsupported command in a shell snippet: {line}")


def run_cli_command(arguments):
    command = arguments[0]
    if command in TRIAL_COMMANDS:
        arguments += [
            "--trials",
            "1",
            "--jobs",
            "1",
        ]  # The last value of an option takes precedence.
    if command == "leaderboard" and "--family" not in arguments:
        arguments += ["--family", "arms"]
    assert not main(arguments, standalone_mode=False), arguments
    if command == "decide":  # Simulate the user, who fills in the rewards.
        output_path = arguments[arguments.index("--out") + 1]
        pd.read_csv(output_path).fillna({"spend": 20.0, "click": 0}).to_csv(
            output_path, index=False
        )
