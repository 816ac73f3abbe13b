"""`bandit-gym inspect`. Slow imports are deferred to keep `--help` fast."""

import io
import itertools
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import gymnasium as gym
import numpy as np

from ..core import Problem
from ..envs.wrappers.offline_data import offline_dataset
from .options import parse_keyword
from .table_options import (
    add_log_options,
    add_table_options,
    create_table_source,
    read_log_from_options,
)

if TYPE_CHECKING:
    from ..data.diagnostics.diagnosis import Diagnosis

_MAX_ONLINE_STEPS = 5000
_MAX_ONLINE_VALUES = 10_000_000


@click.command("inspect")
@click.argument("log")
@add_log_options
@add_table_options
@click.option("--new", "new_path", metavar="FILE", help="New contexts, to compare with the log's.")
@click.option("--set", "keywords", multiple=True, metavar="KEY=VALUE", help="Environment argument.")
@click.option("--out", type=Path, metavar="FILE", help="A new image file.  [default: inspect.png]")
def inspect_log(
    log: str,
    log_options: dict[str, Any],
    table_options: dict[str, Any],
    new_path: str | None,
    keywords: tuple[str, ...],
    out: Path | None,
) -> None:
    """Report the coverage and covariate shift of LOG, a table file or an environment id."""
    from ..data.diagnostics.report import format_diagnosis, plot_diagnosis

    if out is not None and out.exists():
        raise FileExistsError(f"--out must be a new file, but {out} exists already")
    if re.fullmatch(r".+-v\d+", log) and not Path(log).is_file():
        env_kwargs = dict(map(parse_keyword, keywords))
        if log_options or new_path or (table_options and "data" not in env_kwargs):
            raise click.UsageError(
                "an environment takes only --set and --out, and table options for --set data=FILE"
            )
        if table_options:
            env_kwargs["data"] = create_table_source(env_kwargs["data"], table_options)
        heading, diagnosis = _diagnose_environment(log, env_kwargs)
    elif keywords:
        raise click.UsageError("a file takes no --set")
    else:
        heading, diagnosis = _diagnose_file(log, new_path, log_options, table_options)
    click.echo(f"{heading}\n\n{format_diagnosis(diagnosis)}")

    output_path = out or _find_unused_path()
    image = io.BytesIO()
    plot_diagnosis(diagnosis).savefig(image, format=output_path.suffix[1:] or "png")
    with output_path.open("xb") as file:
        file.write(image.getvalue())
    click.echo(f"\nFigure: {output_path}")


def _diagnose_file(
    path: str, new_path: str | None, log_options: dict[str, Any], table_options: dict[str, Any]
) -> tuple[str, "Diagnosis"]:
    """Return the report's heading and the diagnosis of the log at `path`."""
    from ..data.diagnostics.catalog_report import format_catalog
    from ..data.diagnostics.diagnosis import diagnose_log
    from ..data.io.loading import open_table

    if new_path is not None and "context" not in log_options:
        raise click.UsageError("--new needs --context, the columns to compare")
    log = read_log_from_options(path, log_options, table_options)
    heading = f"{path}: {len(log.dataset):,} rows, {len(log.arms):,} arms\n{log.account()}"
    heading += "".join(f"\nWarning: {message}" for message in log.warnings)
    heading += format_catalog(log)
    new_contexts = None
    if new_path is not None:
        table = open_table(create_table_source(new_path, table_options), log.schema.encoder.columns)
        new_contexts, unseen = log.schema.encode_table(table)
        heading += f"\n{unseen}" if unseen else ""
    return heading, diagnose_log(
        log.dataset,
        Problem(log.observation_space, log.action_space).without_catalog(),
        new_contexts,
        arms=log.arms,
        feature_names=log.feature_names,
        null_directions=log.schema.encoder.compute_null_directions(),
        is_cost=log.is_cost,
    )


def _diagnose_environment(env_id: str, env_kwargs: dict[str, Any]) -> tuple[str, "Diagnosis"]:
    """Return the report's heading and the diagnosis of an environment's log against one episode."""
    from ..data.diagnostics.diagnosis import diagnose_log

    with gym.make(env_id, **env_kwargs) as env:
        if not env.has_wrapper_attr("offline_dataset"):
            raise ValueError(f"{env_id} has no log")
        problem = Problem(env.observation_space, env.action_space)
        observation_size = math.prod(problem.observation_shape)
        env.action_space.seed(0)
        observations = [env.reset(seed=0)[0]]
        while len(observations) < min(_MAX_ONLINE_STEPS, _MAX_ONLINE_VALUES // observation_size):
            observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                break
            observations.append(observation)
        labels: dict[str, Any] = {
            name: getattr(env.unwrapped, name, None) for name in ("arms", "feature_names")
        }
        diagnosis = diagnose_log(offline_dataset(env), problem, np.array(observations), **labels)
    counts = f"{diagnosis.sample_count:,} logged rows, against {len(observations):,} online rounds"
    return f"{env_id}: {counts}", diagnosis


def _find_unused_path() -> Path:
    """Return the first of inspect.png, inspect-2.png, … that does not exist."""
    paths = (Path(f"inspect-{n}.png" if n > 1 else "inspect.png") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
