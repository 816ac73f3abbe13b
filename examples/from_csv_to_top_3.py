"""A catalog: from a CSV of clicks and a CSV of items to each visitor's top 3."""

import os
import tempfile

import numpy as np
import pandas as pd

from bandit_gym.cli import main

rng = np.random.default_rng(0)
os.chdir(tempfile.mkdtemp(prefix="shop-"))
TOPICS = ["garden", "kitchen", "sport", "toys"]


def run_command(command):
    print(f"\n$ bandit-gym {command}")
    main(command.split(), standalone_mode=False)


def create_visitors(count):
    return pd.DataFrame({"interest": rng.choice(TOPICS, count), "age": rng.integers(18, 80, count)})


def add_clicks(table):
    """Simulate clicks. Visitors prefer cheap items on their topic, and look at the top first."""
    shown = items.set_index("item").loc[table.item].set_axis(table.index)
    rates = (0.05 + 0.4 * (shown.topic == table.interest)) * (1 - shown.price / 150)
    return table.assign(click=(rng.random(len(table)) < rates / table.position).astype(int))


items = pd.DataFrame({"item": [f"sku-{number}" for number in range(220)]})
items["topic"] = rng.choice(TOPICS, len(items))
items["price"] = rng.integers(5, 100, len(items))
items[:200].to_csv("items.csv", index=False)
log = create_visitors(2000).iloc[np.arange(2000).repeat(3)].reset_index(drop=True)
log["item"] = np.concatenate([rng.choice(items.item[:200], 3, replace=False) for _ in range(2000)])
add_clicks(log.assign(position=log.index % 3 + 1)).to_csv("clicks.csv", index=False)

run_command(
    "fit clicks.csv --action item --reward click --context interest,age --position position "
    "--arm-features items.csv --out shop.agent"
)
items.to_csv("items.csv", index=False)  # Twenty items are new.
run_command("arms shop.agent --arm-features items.csv")

create_visitors(500).to_csv("visitors.csv", index=False)
run_command("decide shop.agent visitors.csv --top-k 3 --holdout 0.2 --out top-3.csv")
rankings = pd.read_csv("top-3.csv")
print(rankings.merge(items)[["interest", "position", "item", "topic", "price"]].head(6))

add_clicks(rankings).to_csv("top-3.csv", index=False)
run_command("learn shop.agent top-3.csv")
print(f"The files are in {os.path.realpath('.')}")
