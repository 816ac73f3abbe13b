"""`bandit-gym reproduce`."""

from typing import Any

import click

from .running import add_run_options, run_and_report

PAPER_STUDIES = ("neural_artificial_replay", "hybrid_linucb")


@click.command("reproduce")
@add_run_options
def reproduce_papers(**options: Any) -> None:
    """Reproduce the Neural Artificial Replay and Hybrid LinUCB papers, and test their claims."""
    from ..experiments.study import STUDIES_DIRECTORY, Study
    from ..experiments.toml import read_toml

    run_and_report(
        [read_toml(STUDIES_DIRECTORY / f"{name}.toml", Study) for name in PAPER_STUDIES], **options
    )
