"""Serving from an installed wheel: `python -m benchmarks.nightly [nights] [calls] [requests]`.

`nights` serves 60 batches of synthetic customers, with delayed and missing rewards, a new arm, a
retired arm, a change point, concurrent commands and kills. It checks that each reward is learned
once, and prints the estimated and the true lift. `calls` times each command by table size.
`requests` times `choose_arm` while another process learns.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

from bandit_gym import ServingSession

ROOT = Path(__file__).parents[1]
ARMS = ["none", "coupon", "free shipping", "gift"]
COLUMN_OPTIONS = "--action offer --reward spend --context device,region,visits,basket"
ADD_ARM_BATCH = 15
RETIRE_ARM_BATCH = 25
CONCURRENT_BATCH = 30
KILL_BATCH = 35
CHANGE_POINT_BATCH = 40


def create_contexts(rng, row_count):
    return pd.DataFrame(
        {
            "customer": [f"{number:012}" for number in rng.integers(0, 10**9, row_count)],
            "device": rng.choice(["phone", "laptop", "tablet"], row_count),
            "region": rng.choice(["north", "south", "east", "west"], row_count),
            "visits": rng.integers(1, 20, row_count),
            "basket": rng.lognormal(3, 0.5, row_count).round(2),
        }
    )


def compute_purchase_rates(table, batch):
    """Return shape (n_rows, n_arms). Weekends raise all rates; the change point reverses them."""
    laptop = (table.device == "laptop").to_numpy()
    visits = table.visits.to_numpy() / 20
    effects = np.column_stack([0 * visits, 0.1 - 0.1 * visits, 0.1 * laptop, 0.02 + 0.12 * visits])
    return (
        0.1 + 0.05 * (batch % 7 > 4) + (0.14 - effects if batch >= CHANGE_POINT_BATCH else effects)
    )


def add_rewards(rng, table, batch):
    """Return the table with sampled rewards (mean 20 per purchase), and the expected rewards."""
    rates = compute_purchase_rates(table, batch)[np.arange(len(table)), table.offer.map(ARMS.index)]
    spend = (rng.random(len(table)) < rates) * rng.gamma(4, 5, len(table))
    return table.assign(spend=spend.round(2)), 20 * rates


class InstalledCli:
    """The project's wheel, installed in the working directory of its commands."""

    def __init__(self, directory):
        self.directory = directory
        site = directory / "site"
        options = f"--quiet --no-deps --no-build-isolation --target {site}".split()
        subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
        self.program = site / "bin/bandit-gym"
        self.env = os.environ | {"PYTHONPATH": str(site)}

    def start_command(self, command):
        arguments = [self.program, *command.split()]
        return subprocess.Popen(
            arguments, cwd=self.directory, env=self.env, stdout=subprocess.PIPE, text=True
        )

    def run_command(self, command):
        """Run a command, and return its output and its resource usage."""
        start_time = time.perf_counter()
        process = self.start_command(command)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        assert not status, command
        cpu = usage.ru_utime + usage.ru_stime
        wall = time.perf_counter() - start_time
        return output, {"CPU s": cpu, "wall s": wall, "peak MB": usage.ru_maxrss / 1024}

    def kill_while_writing(self, command):
        process = self.start_command(command)
        while process.poll() is None and not any(self.directory.glob(".saving-*")):
            time.sleep(0.001)
        process.kill()
        print(f"  {command}: {'killed' if process.wait() else 'ended before the kill'}")

    def fit_agent(self, rng, row_count, agent, output_path):
        log = create_contexts(rng, row_count).assign(offer=rng.choice(ARMS[:3], row_count))
        add_rewards(rng, log, 0)[0].to_csv(self.directory / "log.csv", index=False)
        return self.run_command(f"fit log.csv {COLUMN_OPTIONS} --agent {agent} --out {output_path}")


def serve_batches(cli, rng, agent, row_count):
    print(cli.fit_agent(rng, 5000, agent, "shop.agent")[0])
    action_mask = np.array([1, 1, 1, 0], bool)
    recent = []
    reward_count = 0
    lifts = []
    for batch in range(1, 61):
        if batch in (ADD_ARM_BATCH, RETIRE_ARM_BATCH):
            change = "--add gift" if batch == ADD_ARM_BATCH else "--retire coupon"
            action_mask[ARMS.index(change.split()[1])] ^= True
            print(cli.run_command(f"arms shop.agent {change}")[0])
        create_contexts(rng, row_count).to_csv(cli.directory / "customers.csv", index=False)
        output_path = cli.directory / f"batch-{batch}.csv"
        decide = f"decide shop.agent customers.csv --out {output_path.name} --holdout 0.1"
        if batch == KILL_BATCH:
            cli.kill_while_writing(decide)
        if not output_path.exists():
            cli.run_command(decide)
        table, means = add_rewards(rng, pd.read_csv(output_path, dtype={"customer": str}), batch)
        assert action_mask[table.offer.map(ARMS.index)].all()
        arm_means = 20 * compute_purchase_rates(table, batch)[:, action_mask]
        is_served = table.holdout == 0
        lifts.append(means[is_served].mean() - arm_means.mean())
        regret = (arm_means.max(axis=1) - means)[is_served].mean() / (
            arm_means.max(axis=1).mean() - arm_means.mean()
        )

        # Rewards are delayed by up to two batches, and 5% never arrive. The export has the
        # last three batches, with semicolons and decimal commas.
        table["due"] = batch + rng.choice([0, 1, 2, 99], row_count, p=[0.6, 0.25, 0.1, 0.05])
        recent = [*recent[-2:], table]
        export = pd.concat(recent).sample(frac=1, random_state=rng).round({"propensity": 3})
        reward_count += (export.due == batch).sum()
        export["spend"] = export.spend.where(export.due <= batch)
        export.to_csv(cli.directory / "export.csv", index=False, sep=";", decimal=",")
        learn = "learn shop.agent export.csv"
        if batch == KILL_BATCH:
            cli.kill_while_writing(learn)
        concurrent = cli.start_command(learn) if batch == CONCURRENT_BATCH else None
        output = cli.run_command(learn)[0]
        assert concurrent is None or not concurrent.wait()
        deferred_count = ServingSession(cli.directory / "shop.agent").list_batches().deferred.sum()
        assert f"({reward_count - deferred_count:,} learned in all)" in output, output

        frequencies = table.offer.value_counts(normalize=True).reindex(ARMS, fill_value=0)
        print(
            f"batch {batch:2}: regret {regret:4.0%} of random's, {frequencies.round(2).tolist()}, "
            f"file {(cli.directory / 'shop.agent').stat().st_size / 1e6:.2f} MB",
            *re.findall("(?:Change point|Deferred).*", output),
            flush=True,
        )
    print(f"\n{output}The true lift: {np.mean(lifts):+.3f}")
    assert not any(cli.directory.glob(".saving-*"))


def time_commands(cli, rng, agent, sizes):
    times = {}
    for index, row_count in enumerate(
        [sizes[0], *sizes]
    ):  # The first round includes JIT compilation.
        name = f"{index}.agent"
        output_path = cli.directory / f"{index}.csv"
        times["fit", row_count] = cli.fit_agent(rng, row_count, agent, name)[1]
        create_contexts(rng, row_count).to_csv(cli.directory / "customers.csv", index=False)
        decide = f"decide {name} customers.csv --out {output_path.name} --holdout 0.1"
        times["decide", row_count] = cli.run_command(decide)[1]
        add_rewards(rng, pd.read_csv(output_path), 1)[0].to_csv(output_path, index=False)
        times["learn", row_count] = cli.run_command(f"learn {name} {output_path.name}")[1]
        times["learn again", row_count] = cli.run_command(f"learn {name} {output_path.name}")[1]
        times["learn", row_count]["file MB"] = (cli.directory / name).stat().st_size / 1e6
        store_size = (cli.directory / f"{name}.decisions").stat().st_size
        times["learn", row_count]["store MB"] = store_size / 1e6
    print(pd.DataFrame(times).T.sort_index().round(2).to_string(na_rep=""))


def time_requests(cli, rng, agent):
    cli.fit_agent(rng, 5000, agent, "web.agent")
    session = ServingSession(cli.directory / "web.agent")
    batch = session.choose_arms(create_contexts(rng, 100_000), holdout=0.1)
    add_rewards(rng, batch, 1)[0].to_csv(cli.directory / "web.csv", index=False)
    contexts = itertools.cycle(create_contexts(rng, 1000).to_dict("records"))
    session.choose_arm(next(contexts))  # The first request loads the agent.
    learner = cli.start_command("learn web.agent web.csv")
    times = []
    while learner.poll() is None:
        start_times = np.array([time.perf_counter(), time.process_time()])
        session.choose_arm(next(contexts), holdout=0.1)
        times.append([time.perf_counter(), time.process_time()] - start_times)
        time.sleep(0.001)
    assert not learner.returncode
    milliseconds = 1000 * pd.DataFrame(times, columns=["wall ms", "CPU ms"])
    print(milliseconds.describe([0.5, 0.99]).round(2))


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(["nights", "calls", "requests"]))
@click.option("--agent", default="AdaptiveTransfer")
@click.option("--rows", "row_count", default=2000, help="Rows per batch.")
@click.option(
    "--size", "sizes", multiple=True, default=[100, 100_000, 1_000_000], help="Row counts."
)
def main(sections, agent, row_count, sizes):
    with tempfile.TemporaryDirectory() as directory:
        cli = InstalledCli(Path(directory))
        if "nights" in sections or not sections:
            serve_batches(cli, np.random.default_rng(0), agent, row_count)
        if "calls" in sections or not sections:
            time_commands(cli, np.random.default_rng(0), agent, sizes)
        if "requests" in sections or not sections:
            time_requests(cli, np.random.default_rng(0), agent)


if __name__ == "__main__":
    main()
