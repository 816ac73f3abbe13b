"""Run studies, and write their report and figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.image import imsave

from ...core.agent_factory import resolve_agent
from ...reporting.document import Report
from ...reporting.markdown import escape_markdown, format_markdown_table
from ..analysis.claims import NEAR_TOLERANCE, combine_verdicts
from ..analysis.regret_plot import create_regret_figure
from ..analysis.results import Results
from ..analysis.statistics import MIN_TRIALS
from ..execution.episode import Episode
from ..execution.runner import run_plan
from ..storage.export import export_results
from ..storage.report_spec import create_report_spec
from ..study import Claim, Experiment, RenderedFrame, Study
from ..trial_spec import create_agent_for_env
from . import tables
from .sweep_plot import create_sweep_figure
from .tables import Runs
from .trust_plot import create_trust_figure

_PANELS_PER_FIGURE = 12
_GROUP_TABLE_TITLE = "Regret per step, by group"


def run_studies(studies: Sequence[Study], out: Path, **run_options: Any) -> Runs:
    """Run `studies`, write the report and the data to `out`, and return each run's results.

    `run_options` are passed to `run_plan`.
    """
    plan = {name: specs for study in studies for name, specs in study.build_plan().items()}
    images = {frame.name: _render_frame(frame) for study in studies for frame in study.portraits}
    runs = run_plan(plan, out=out, report_spec=create_report_spec(studies), **run_options)
    for name, image in images.items():
        imsave(out / f"{name}.png", image)
    export_results(out, runs)
    report = Report(out)
    add_studies(report, studies, runs)
    report.write_files()
    return runs


def add_studies(report: Report, studies: Sequence[Study], runs: Runs) -> None:
    """Add the text, tables and figures of the finished `studies` to `report`."""
    for study in studies:
        _add_introduction(report, study)
        if study.claims:
            _add_claims(report, study.claims, runs)
        for frame in study.portraits:
            # A frame needs the agent's code, so it is rendered only when the study runs.
            if (report.output_directory / f"{frame.name}.png").exists():
                link = f"![{escape_markdown(frame.name)}]({frame.name}.png)"
                report.add_text(f"## {escape_markdown(frame.title)}", link)
        _add_experiments(report, study, runs)
    report.add_text(format_footer(runs))


def format_footer(runs: Runs) -> str:
    """Return the Markdown paragraph that names the data files and the package versions."""
    versions = next(iter(runs.values())).settings["versions"]
    text = ", ".join(f"{package} {version}" for package, version in versions.items())
    return f"Each trial is in `trials.csv`, and all settings in `settings.json`. Versions: {text}."


def iterate_details(results: Results) -> Iterator[str]:
    """Yield Markdown blocks with the regret by group and the notes on `results`."""
    if group_rows := tables.build_group_rows(results):
        yield from (f"{_GROUP_TABLE_TITLE}:", format_markdown_table(group_rows))
    yield from _iterate_replay_note(results)
    yield from _iterate_floor_notes(results)
    yield from _iterate_notes(results)


def iterate_caveats(results: Results) -> Iterator[str]:
    """Yield the warnings that must accompany the regrets in `results`."""
    envs = (spec["env"] for spec in results.settings["agents"].values())
    if any(isinstance(env, dict) and env.get("id") == "LoggedBandit-v0" for env in envs):
        yield (
            "Regret is relative to a model fitted to the log, which favors similar agents (linear "
            "effects and trees). `evaluate` and `backtest` score the log's real rewards."
        )


def _iterate_notes(results: Results) -> Iterator[str]:
    """Yield Markdown for the caveats, the reference regret, and skipped and failed agents."""
    yield from iterate_caveats(results)
    if reference := results.reference():
        yield (
            f"Regret is measured against the label, so it cannot reach 0. A model fitted on all "
            f"labels has {tables.format_with_sem(reference)}."
        )
    for label, reason in results.not_applicable.items():
        yield f"Not applicable: {escape_markdown(label)}. {escape_markdown(reason)}."
    for error in results.failures.groupby("agent")["error"].first():
        yield f"Failed: {escape_markdown(error)}. See `failures.csv`."


def _iterate_replay_note(results: Results, prefix: str = "") -> Iterator[str]:
    """Yield Markdown for the mean replay counts after `prefix`, if any agent reports one."""
    counts = results.summary().get("replayed")
    if counts is not None:
        text = "; ".join(f"{label} {count:,.1f}" for label, count in counts.dropna().items())
        yield escape_markdown(f"{prefix}Logged samples replayed per trial: {text}.")


def _iterate_floor_notes(results: Results, prefix: str = "") -> Iterator[str]:
    """Yield Markdown, after `prefix`, for the violations of each agent that has a floor."""
    if "floor_violated" in results.trials:
        for label, trials in results.trials.dropna(subset="floor_violated").groupby("agent"):
            yield escape_markdown(
                f"{prefix}{label} violated its floor in {trials.floor_violated.sum():.0f} of "
                f"{len(trials)} trials. The highest mean loss against its baseline, in any group "
                f"and at any step, was {trials.worst_loss.max():z.3g}."
            )


def _add_introduction(report: Report, study: Study) -> None:
    report.add_text(f"# {escape_markdown(study.title or 'Study')}")
    if study.description:
        report.add_text(escape_markdown(study.description))
    interval_note = (
        "The 95% confidence intervals of a table are simultaneous (Bonferroni)."
        if study.trials >= MIN_TRIALS
        else f"Fewer than {MIN_TRIALS} trials give no intervals."
    )
    report.add_text(
        f"{study.trials} paired trials from seed {study.seed}. Tables give cumulative regret at "
        f"the horizon; differences are taken trial by trial. {interval_note}"
    )


def _add_claims(report: Report, claims: list[Claim], runs: Runs) -> None:
    check_count = sum(len(claim.checks) for claim in claims)
    explanation = (
        f'A check holds or fails when its whole confidence interval does. "Near" means within '
        f'{NEAR_TOLERANCE:.0%}; "not above" means not significantly above, and significantly less '
        f"than {NEAR_TOLERANCE:.0%} above."
    )
    if check_count > 1:
        explanation += f" The intervals of all {check_count} checks are simultaneous (Bonferroni)."
    report.add_text("## Claims", explanation)
    for claim in claims:
        rows = list(tables.build_claim_rows(claim, runs, check_count))
        verdict = combine_verdicts([row["Verdict"] for row in rows])
        report.add_text(f"**{escape_markdown(claim.text)}** Verdict: {verdict}.")
        report.add_table(rows, claim.text)


def _add_experiments(report: Report, study: Study, runs: Runs) -> None:
    """Add the tables of each group of experiments that share a figure, then their figures."""
    groups: dict[str, list[Experiment]] = {}
    for experiment in study.experiments:
        groups.setdefault(experiment.figure or experiment.name, []).append(experiment)
    for figure_name, group in groups.items():
        titled_names = []
        for experiment in group:
            default_title = experiment.name if len(study.experiments) > 1 else str(experiment.env)
            title = experiment.title or default_title
            titled_names.append((title, experiment.name))
            report.add_text(f"## {escape_markdown(title)}")
            if (step_count := experiment.feedback_every or 1) > 1:
                report.add_text(f"Rewards reach the agents after every {step_count:,} steps.")
            add_tables = _add_sweep_tables if experiment.sweep else _add_comparison_tables
            caption = f"{title}: final regret over {study.trials} trials"
            add_tables(report, experiment, runs, caption)
        if group[0].sweep:
            for suffix, slices in _paginate_panels(group[0].get_sweep_slices()):
                report.add_figure(figure_name + suffix, create_sweep_figure(group[0], runs, slices))
        else:
            titled_results = [(title, runs[name]) for title, name in titled_names]
            report.add_figure(figure_name, create_regret_figure(titled_results))
        for experiment in group:
            file_stem = figure_name if len(group) == 1 else experiment.name
            _add_trust_figures(report, experiment, runs, file_stem)


def _add_comparison_tables(
    report: Report, experiment: Experiment, runs: Runs, caption: str
) -> None:
    results = runs[experiment.name]
    report.add_table(tables.build_agent_rows(experiment, results), caption)
    if group_rows := tables.build_group_rows(results):
        report.add_text(f"{_GROUP_TABLE_TITLE}:")
        title = experiment.title or experiment.name
        report.add_table(group_rows, f"{title}: {_GROUP_TABLE_TITLE.lower()}")
    report.add_text(*_iterate_replay_note(results), *_iterate_floor_notes(results))
    report.add_text(*_iterate_notes(results))


def _add_sweep_tables(report: Report, experiment: Experiment, runs: Runs, caption: str) -> None:
    report.add_table(tables.build_sweep_rows(experiment, runs), f"{caption}, mean ± SEM")
    if len(experiment.agents) > 1:
        report.add_text(f"Minus {escape_markdown(experiment.baseline)}:")
        differences = tables.build_sweep_rows(experiment, runs, subtract_baseline=True)
        report.add_table(differences, f"{caption}, minus that of {experiment.baseline}")
    for name, values in experiment.get_sweep_points().items():
        point = ", ".join(f"{key} = {value}" for key, value in values.items())
        report.add_text(*_iterate_replay_note(runs[name], f"{point}. "))
        report.add_text(*_iterate_floor_notes(runs[name], f"{point}. "))
    notes = (note for name in experiment.get_sweep_points() for note in _iterate_notes(runs[name]))
    report.add_text(*dict.fromkeys(notes))


def _add_trust_figures(report: Report, experiment: Experiment, runs: Runs, file_stem: str) -> None:
    titled_tables = [
        (", ".join([label, *(f"{key} = {value}" for key, value in values.items())]), table)
        for point, values in experiment.get_sweep_points().items()
        for label in runs[point].labels
        if len(table := runs[point].trust(label))
    ]
    for suffix, page in _paginate_panels(titled_tables):
        figure = create_trust_figure(page)
        report.add_figure(f"{file_stem}.trust{suffix}", figure, "Trust in the log")


def _paginate_panels(panels: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Yield (file name suffix, panels) for each figure. The first suffix is empty."""
    for page_number, start in enumerate(range(0, len(panels), _PANELS_PER_FIGURE), 1):
        yield f".{page_number}" if start else "", panels[start : start + _PANELS_PER_FIGURE]


def _render_frame(frame: RenderedFrame) -> np.ndarray:
    """Return an RGB image, shape (height, width, 3), after one episode of `frame.agent`, if set."""
    env = gym.make(frame.env, render_mode="rgb_array", **frame.env_kwargs)
    if frame.agent:
        try:
            agent = create_agent_for_env(resolve_agent(frame.agent), env, seed=0)
            Episode().run(env, agent, seed=0)
        except SystemExit as error:
            raise ValueError(f"the agent of portrait {frame.name!r} raised {error!r}") from None
    return np.asarray(env.render())
