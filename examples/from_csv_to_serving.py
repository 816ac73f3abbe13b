"""Serving: from a CSV of logged decisions to the commands of a nightly job."""

import os
import tempfile

import numpy as np
import pandas as pd

from bandit_gym.cli import main

rng = np.random.default_rng(0)
os.chdir(tempfile.mkdtemp(prefix="offers-"))


def run_command(command):
    print(f"\n$ bandit-gym {command}")
    main(command.split(), standalone_mode=False)


def create_contexts(row_count):
    return pd.DataFrame(
        {
            "device": rng.choice(["phone", "laptop"], row_count),
            "visits": rng.integers(1, 20, row_count),
        }
    )


def add_rewards(table, season):
    """Simulate rewards. Free shipping had a negative effect in winter, and now helps on laptops."""
    effects = {
        "coupon": 4 - 0.4 * table.visits,
        "free shipping": np.where((season == "now") & (table.device == "laptop"), 6, -2),
        "gift": 3,
    }
    effect = sum((table.offer == offer) * effect for offer, effect in effects.items())
    return table.assign(spend=(20 + effect + rng.normal(0, 2, len(table))).round(2))


log = create_contexts(600).assign(offer=rng.choice(["none", "coupon", "free shipping"], 600))
add_rewards(log, "winter").to_csv("offers.csv", index=False)
column_options = "--action offer --reward spend --context device,visits"
run_command(f"fit offers.csv {column_options} --out offers.agent")

for batch in range(1, 5):
    if batch == 3:
        run_command("arms offers.agent --add gift --retire none")
    create_contexts(300).to_csv("customers.csv", index=False)
    run_command(f"decide offers.agent customers.csv --holdout 0.1 --out batch-{batch}.csv")
    # Send the offers, and record the rewards.
    add_rewards(pd.read_csv(f"batch-{batch}.csv"), "now").to_csv(f"batch-{batch}.csv", index=False)
    run_command(f"learn offers.agent batch-{batch}.csv")

run_command("learn offers.agent batch-1.csv")  # Duplicates are ignored.
corrected = pd.read_csv("batch-2.csv")[:3].assign(spend=0)  # Three orders were refunded.
corrected.to_csv("refunds.csv", index=False)
run_command("learn offers.agent refunds.csv")
run_command("batches offers.agent --out served.csv")
run_command(f"inspect served.csv {column_options} --propensity propensity")
print(f"The files are in {os.path.realpath('.')}")
