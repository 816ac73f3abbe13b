"""Options and output that the commands which run trials share."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..experiments.analysis.results import Results
    from ..experiments.study import Study


def add_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with `--trials`, `--seed` and the options that `run_plan` takes."""
    count = click.IntRange(1)
    seconds = click.FloatRange(0, min_open=True)
    for option in [
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        click.option("--timeout", type=seconds, metavar="SECONDS", help="Time limit per trial."),
        click.option("--resume", is_flag=True, help="Finish or extend the run in --out."),
        click.option("--jobs", type=count, help="Worker processes.  [default: all cores]"),
        click.option("--seed", type=click.IntRange(0), help="Seed for all trials."),
        click.option("--out", type=Path, metavar="DIR", help="New directory. [default: results/…]"),
        click.option("--trials", type=count, help="Trials per agent."),
    ]:
        command = option(command)
    return command


def run_and_report(
    studies: list["Study"], trials: int | None, seed: int | None, **options: Any
) -> None:
    """Run `studies`, with `trials` and `seed` overriding theirs, and print each summary table."""
    from tabulate import tabulate

    from ..experiments.reports.study_report import iterate_caveats, run_studies
    from ..experiments.reports.tables import build_sweep_rows
    from ..reporting.number_format import format_number

    for study in studies:
        study.trials = trials or study.trials
        study.seed = study.seed if seed is None else seed
    with manage_output_directory(options) as output_directory:
        runs = run_studies(studies, **options)
    for experiment in (experiment for study in studies for experiment in study.experiments):
        if experiment.sweep:
            table = tabulate(build_sweep_rows(experiment, runs), "keys", disable_numparse=True)
        else:
            summary = runs[experiment.name].summary()[["mean", "sem", "median", "note"]]
            table = summary.rename_axis(None).to_string(float_format=format_number, na_rep="")
        point_results = [runs[name] for name in experiment.get_sweep_points()]
        notes = [reason for results in point_results for reason in results.not_applicable.values()]
        notes += [caveat for results in point_results for caveat in iterate_caveats(results)]
        click.echo("\n".join([experiment.name, table, *dict.fromkeys(notes), ""]))
    report_run_status(output_directory, runs)


@contextmanager
def manage_output_directory(options: dict[str, Any]) -> Iterator[Path]:
    """Yield `options["out"]`, set to its default if None. On Ctrl-C, print how to resume."""
    if options["out"] is None:
        if options["resume"]:
            raise click.UsageError("--resume needs --out, the directory of the run to continue")
        options["out"] = generate_output_path()
    hint = f"To continue, repeat the command with --out {options['out']} --resume"
    try:
        yield options["out"]
    except KeyboardInterrupt as interruption:
        click.echo("\n".join(["", *getattr(interruption, "__notes__", []), hint]), err=True)
        sys.exit(130)


def generate_output_path() -> Path:
    """Return an unused, timestamped path under `results/`."""
    timestamp = f"{datetime.now():%Y-%m-%d-%H%M%S}"
    names = itertools.chain([timestamp], (f"{timestamp}-{n}" for n in itertools.count(2)))
    return next(path for name in names if not (path := Path("results", name)).exists())


def report_run_status(output_directory: Path, runs: Mapping[str, "Results"]) -> None:
    """Print the report's path, and exit with status 1 if any trial failed."""
    click.echo(f"Report: {output_directory / 'report.md'}")
    if errors := [error for results in runs.values() for error in results.failures["error"]]:
        raise click.ClickException(f"{len(errors)} trials failed. The first: {errors[0]}")
