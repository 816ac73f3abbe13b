"""`bandit-gym report`."""

from pathlib import Path

import click
from click.core import ParameterSource

from .agent_file import agent_class_option, open_session


@click.command("report")
@click.argument("path", metavar="AGENT|DIR", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--format",
    "image_format",
    type=click.Choice(["png", "svg", "pdf"]),
    default="png",
    show_default=True,
    help="The file format of a run's figures.",
)
@click.option(
    "--out",
    type=Path,
    metavar="PATH",
    help="The HTML file, or a new output directory.  [default: AGENT.html or DIR]",
)
@agent_class_option
def write_report(path: Path, image_format: str, out: Path | None, agent_class: str | None) -> None:
    """Write an HTML page on a deployed AGENT, or regenerate the report of the run in DIR.

    The page shows the lift, the arms, the groups, changes and outstanding rewards. A run's report
    has its figures and LaTeX tables.
    """
    format_source = click.get_current_context().get_parameter_source("image_format")
    if path.is_dir():
        if agent_class is not None:
            raise click.UsageError(f"--agent is for an agent file, but {path} is a directory")
        _regenerate_run_report(path, image_format, out)
    elif format_source != ParameterSource.DEFAULT:
        raise click.UsageError(f"--format is for a run's directory, but {path} is a file")
    else:
        click.echo(open_session(path, agent_class).write_report(out))


def _regenerate_run_report(run_directory: Path, image_format: str, out: Path | None) -> None:
    from ..core.output_directory import create_output_directory
    from ..experiments.analysis.results import Results
    from ..experiments.leaderboard.agent_configs import NO_LOG_SUFFIX
    from ..experiments.leaderboard.report import add_leaderboard
    from ..experiments.reports.study_report import add_studies
    from ..experiments.storage.report_spec import restore_studies
    from ..experiments.storage.store import ResultStore
    from ..reporting.document import Report

    store = ResultStore.open(run_directory)
    runs = {name: Results(store, name) for name in store.settings["experiments"]}
    report_spec = store.settings.get("recipe") or {}
    if store.version == 1 and any(name.endswith(NO_LOG_SUFFIX) for name in runs):
        report_spec = {"kind": "leaderboard"}
    if out is not None:
        create_output_directory(out)
    report = Report(out or run_directory, image_format)
    if report_spec.get("kind") == "leaderboard":
        add_leaderboard(report, report_spec, runs)
    else:
        add_studies(report, restore_studies(store.settings), runs)
    # An existing report.md may have been edited, or have titles that format 1 did not store.
    report.write_files(overwrite=False)
    for path in [*report.figure_paths, report.output_directory / "tables.tex"]:
        click.echo(path)
