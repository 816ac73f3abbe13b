"""Catalogs through the commands: their cost on a large file, and their rankings on Coat.

python -m benchmarks.catalog_files cost DIRECTORY [--rows N] [--agent NAME]
python -m benchmarks.catalog_files coat DIRECTORY [--agent NAME]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

ITEM_COUNT = 10_000
ITEM_FEATURE_COUNT = 50
CONTEXT_NAMES = [f"x{index}" for index in range(20)]
CANDIDATE_COUNT = 100
REQUEST_COUNT = 10_000

agent_option = click.option("--agent", default="AdaptiveTransfer")


@click.group()
def main() -> None:
    """Measure the commands on catalogs."""


@main.command("cost")
@click.argument("directory", type=Path)
@click.option("--rows", "row_count", default=1_000_000)
@agent_option
def measure_cost(directory: Path, row_count: int, agent: str) -> None:
    """Time each command on simulated files, which are kept in DIRECTORY."""
    directory.mkdir(exist_ok=True)
    os.chdir(directory)
    log_path = Path(f"log-{row_count}.csv")
    if not log_path.exists():
        write_files(log_path, row_count)
    with tempfile.TemporaryDirectory(dir=".") as output:
        run_command(
            *f"fit {log_path} --action item --reward click --mask candidates".split(),
            *f"--context {','.join(CONTEXT_NAMES)} --arm-features items.csv".split(),
            *f"--propensity probability --agent {agent} --out {output}/agent".split(),
        )
        options = f"--mask candidates --top-k 3 --out {output}/top.csv"
        run_command(*f"decide {output}/agent requests.csv {options}".split())
        rankings = pd.read_csv(f"{output}/top.csv", usecols=["decision_id"])
        rankings.assign(click=rankings.index % 10 == 0).to_csv(f"{output}/clicks.csv", index=False)
        run_command("learn", f"{output}/agent", f"{output}/clicks.csv")


@main.command("coat")
@click.argument("directory", type=Path)
@agent_option
def score_coat(directory: Path, agent: str) -> None:
    """Learn from the self-selected ratings, and rank each user's randomly chosen coats.

    DIRECTORY has items, users, self_selected and random, each as a .csv.gz file.
    """
    items_path = directory.resolve() / "items.csv.gz"
    users, log, test = (
        pd.read_csv(directory / f"{name}.csv.gz") for name in ("users", "self_selected", "random")
    )
    with tempfile.TemporaryDirectory() as output:
        log.merge(users).to_csv(f"{output}/log.csv", index=False)
        candidates = test.groupby("user").item.agg(lambda items: "|".join(map(str, items)))
        users.join(candidates.rename("candidates"), "user").to_csv(f"{output}/u.csv", index=False)
        run_command(
            *f"fit {output}/log.csv --action item --reward rating --agent {agent}".split(),
            *["--context", ",".join(users.columns[1:]), "--arm-features", str(items_path)],
            *["--out", f"{output}/agent"],
        )
        options = f"--mask candidates --top-k 3 --out {output}/top.csv"
        run_command(*f"decide {output}/agent {output}/u.csv {options}".split())
        rankings = pd.read_csv(f"{output}/top.csv", usecols=["user", "item"])
    item_means = test.item.map(log.groupby("item").rating.mean())
    by_item_mean = test.loc[item_means.sort_values(ascending=False).index].groupby("user").head(3)
    for name, rows in {
        agent: rankings.merge(test),
        "item means": by_item_mean,
        "all": test,
    }.items():
        means = rows.groupby("user").rating.mean()
        print(f"{name}: mean rating {means.mean():.2f} ± {means.sem():.2f}")


def run_command(*arguments: str) -> None:
    """Run `bandit-gym` in a new process, and print its CPU time and peak memory."""
    command = [sys.executable, "-m", "bandit_gym", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{arguments[0]} failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{arguments[0]}: {seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB")


def write_files(log_path: Path, row_count: int) -> None:
    """Write an item table, a uniformly randomized log and a table of requests."""
    rng = np.random.default_rng(0)
    items = rng.normal(size=(ITEM_COUNT, ITEM_FEATURE_COUNT)).round(3)
    pd.DataFrame(items).add_prefix("f").rename_axis("item").to_csv("items.csv")
    labels = pa.array(np.arange(ITEM_COUNT)).cast(pa.string())
    stride = ITEM_COUNT // CANDIDATE_COUNT
    with log_path.open("wb") as file:
        for start in range(0, row_count, REQUEST_COUNT):
            rows = np.arange(min(REQUEST_COUNT, row_count - start))
            contexts = rng.normal(size=(len(rows), len(CONTEXT_NAMES))).round(3)
            candidates = rng.integers(stride, size=(len(rows), CANDIDATE_COUNT))
            candidates += stride * np.arange(CANDIDATE_COUNT)
            shown = candidates[rows, rng.integers(CANDIDATE_COUNT, size=len(rows))]
            logits = (contexts[:, :5] * items[shown, :5]).sum(axis=1) / 2 - 2
            offsets = CANDIDATE_COUNT * np.arange(len(rows) + 1)
            lists = pa.ListArray.from_arrays(offsets, labels.take(candidates.ravel()))
            columns = dict(zip(CONTEXT_NAMES, contexts.T, strict=True))
            columns["candidates"] = pc.binary_join(lists, "|")
            if not start:
                pyarrow.csv.write_csv(pa.table(columns), "requests.csv")
            columns["item"] = shown
            columns["probability"] = np.full(len(rows), 1 / CANDIDATE_COUNT)
            columns["click"] = (rng.logistic(size=len(rows)) < logits).astype(int)
            options = pyarrow.csv.WriteOptions(include_header=not start)
            pyarrow.csv.write_csv(pa.table(columns), file, options)


if __name__ == "__main__":
    main()
