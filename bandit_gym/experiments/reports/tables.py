"""The tables of a study report. A row maps column headings to unescaped text."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ...reporting.number_format import format_number, get_format_spec
from ..analysis.claims import evaluate_check
from ..analysis.results import Results
from ..analysis.statistics import Estimate, estimate_mean
from ..study import Claim, Experiment

Row = dict[str, str]
Runs = Mapping[str, Results]


def format_with_sem(estimate: Estimate) -> str:
    """Return "mean ± SEM", without the SEM if it is NaN; return "" if the mean is NaN."""
    spec = get_format_spec(estimate.mean, estimate.sem)
    sem = "" if math.isnan(estimate.sem) else f" ± {estimate.sem:{spec}}"
    return "" if math.isnan(estimate.mean) else f"{estimate.mean:{spec}}{sem}"


def format_with_interval(estimate: Estimate, spec: str | None = None) -> str:
    """Return "mean (low, high)", omitting what is NaN. The default format `spec` is signed."""
    mean, _, low, high, _ = estimate
    spec = spec or f"+{get_format_spec(mean, high - mean)}"
    interval = "" if math.isnan(low) else f" ({low:{spec}}, {high:{spec}})"
    return "" if math.isnan(mean) else f"{mean:{spec}}{interval}"


def build_agent_rows(experiment: Experiment, results: Results) -> Iterator[Row]:
    """Yield each agent's final regret, its difference from the baseline and its total reward."""
    for label, note in results.summary()["note"].items():
        row = {"Agent": label}
        if experiment.published:
            published = experiment.published.get(label)
            row["Paper"] = f"{published[0]} ± {published[1]}" if published else ""
        if note:
            yield row | {"Mean ± SEM": note}
            continue
        regret = estimate_mean(results.final(label))
        row |= {"Mean ± SEM": format_with_sem(regret), "Median": format_number(regret.median)}
        if experiment.baseline in results.labels and len(results.labels) > 1:
            row[f"Minus {experiment.baseline}"] = _format_difference(experiment, results, label)
        if reward := format_with_sem(estimate_mean(results.final(label, "reward"))):
            row["Reward"] = reward
        yield row


def build_sweep_rows(
    experiment: Experiment, runs: Runs, subtract_baseline: bool = False
) -> Iterator[Row]:
    """Yield final regret, with one column for each value of the first swept keyword.

    There is one row for each agent and each combination of the other keywords' values. With
    `subtract_baseline`, the cells are paired differences from the baseline agent.
    """
    sweep = experiment.sweep[0]
    notes = {name: runs[name].summary()["note"] for name in experiment.get_sweep_points()}

    def format_cell(run_name: str, label: str) -> str:
        if note := notes[run_name][label]:
            return note
        if subtract_baseline:
            return _format_difference(experiment, runs[run_name], label, len(notes))
        return format_with_sem(estimate_mean(runs[run_name].final(label)))

    for fixed_values, run_names in experiment.get_sweep_slices():
        for label in experiment.agents:
            if not (subtract_baseline and label == experiment.baseline):
                row = {"Agent": label} | {key: str(value) for key, value in fixed_values.items()}
                yield row | {
                    f"{sweep.keyword} = {value}": format_cell(run_name, label)
                    for value, run_name in zip(sweep.values, run_names, strict=True)
                }


def build_group_rows(results: Results) -> list[Row]:
    """Return each agent's regret per step by group; empty if the environment has no groups."""
    return [
        {"Agent": label} | {group: format_with_sem(regret) for group, regret in regrets.items()}
        for label, regrets in results.by_group().items()
    ]


def build_claim_rows(claim: Claim, runs: Runs, comparison_count: int) -> Iterator[Row]:
    """Yield each check of `claim`, Bonferroni-corrected for `comparison_count` comparisons."""

    def format_term(term: str | Sequence[str]) -> str:
        return term if isinstance(term, str) else f"({term[0]} − {term[1]})"

    for check in claim.checks:
        difference, verdict = evaluate_check(check, runs, comparison_count)
        yield {
            "Left": format_term(check.left),
            "Is": check.relation,
            "Right": format_term(check.right),
            "Difference": format_with_interval(difference),
            "Verdict": verdict,
        }


def _format_difference(
    experiment: Experiment, results: Results, label: str, point_count: int = 1
) -> str:
    """Format the paired difference from the baseline, Bonferroni-corrected for its table."""
    baseline = str(experiment.baseline)
    if label == baseline or baseline not in results.labels:
        return ""
    differences = results.final(label) - results.final(baseline)
    return format_with_interval(estimate_mean(differences, point_count * (len(results.labels) - 1)))
