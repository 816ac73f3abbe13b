"""Running paired trials of several agents."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle
from tqdm.auto import tqdm

from ...core import validate_integer, validate_positive
from ...core.agent_factory import AgentSource, resolve_agent
from ...core.output_directory import create_output_directory
from ..analysis.results import Results
from ..storage.provenance import describe_value, get_installed_versions, get_main_versions
from ..storage.resuming import merge_settings
from ..storage.store import FILE_NAME, FORMAT_VERSION, ResultStore, RunSettings, TrialResult
from ..trial_spec import EnvSource, TrialSpec, resolve_env
from .episode import SetupError, TrialTask, run_trial
from .thread_limits import limit_to_one_thread
from .workers import run_in_workers

MAX_TRIALS = 10_000_000
# Three weeks, in seconds: about the longest wait that every operating system supports.
MAX_TIMEOUT = 2_000_000

# Trial specs by experiment name and agent label. A spec that appears several times runs once.
Plan = Mapping[str, Mapping[str, TrialSpec]]
TaskExecutor = Callable[[Iterable[TrialTask]], Generator[TrialResult, None, None]]


def compare(
    env: EnvSource,
    agents: Mapping[str, AgentSource],
    trials: int = 20,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    *,
    feedback_every: int = 1,
    progress: bool = True,
    out: str | PathLike | None = None,
    resume: bool = False,
    timeout: float | None = None,
    scheduler: str | None = None,
) -> Results:
    """Run every agent on the same instances, contexts and noise.

    Args:
        env: An id, an `EnvSpec`, or a factory that takes `instance_seed=`.
        agents: Classes, factories or import paths, by label; `functools.partial` binds
            hyperparameters. "LinUCB" means "agents:LinUCB". An instance is rejected, as it would
            carry state between trials.
        trials: The number of episodes per agent, each on its own instance.
        seed: Determines all trials. A run with fewer trials is a prefix of one with more.
        env_kwargs: Keyword arguments of the environment. An `instance_seed` fixes the instance.
        jobs: The number of processes, each with one numerical thread; by default one per core.
        feedback_every: The number of steps between deliveries of rewards to an agent, through its
            `update_batch` if it has one, or else through `update`, in order.
        progress: Whether to show a progress bar.
        out: A new or empty directory, which receives each trial as it finishes.
        resume: Whether to continue the run in `out`. Trials and agents may be added.
        timeout: The seconds after which a trial, including its setup, is terminated and fails.
        scheduler: The address of a Dask scheduler, whose workers then run the trials.

    Returns:
        The paired trials of all agents.
    """
    if not isinstance(agents, Mapping) or not agents or not all(isinstance(k, str) for k in agents):
        raise TypeError(
            f'agents must map labels to agents, as in {{"UCB": LinUCB}}; got {agents!r}'
        )
    env_factory = resolve_env(env)
    env_kwargs = dict(env_kwargs or {})
    feedback_every = validate_integer("feedback_every", feedback_every, 1)
    trial_specs = {
        label: TrialSpec(
            env_factory, resolve_agent(agent), trials, seed, env_kwargs, feedback_every
        )
        for label, agent in agents.items()
    }
    results = run_plan(
        {"comparison": trial_specs},
        jobs=jobs,
        progress=progress,
        out=out,
        resume=resume,
        timeout=timeout,
        scheduler=scheduler,
    )["comparison"]
    if len(results.failures):
        warnings.warn(
            f"{len(results.failures)} trials failed, so their agents have no averages; see "
            f"`.failures`. The first: {results.failures['error'].iloc[0]}",
            RuntimeWarning,
            stacklevel=2,
        )
    return results


def run_plan(
    plan: Plan,
    *,
    jobs: int | None = None,
    progress: bool = True,
    out: str | PathLike | None = None,
    resume: bool = False,
    timeout: float | None = None,
    scheduler: str | None = None,
    report_spec: Mapping[str, Any] | None = None,
) -> dict[str, Results]:
    """Run all trials of `plan`, and return the results by experiment name.

    `report_spec` is JSON data that is stored with the run, so that its report can be regenerated.
    The other keyword arguments are those of `compare`.
    """
    jobs = -1 if jobs in (None, -1) else validate_integer("jobs", jobs, 1)
    timeout = None if timeout is None else validate_positive("timeout", timeout, MAX_TIMEOUT)
    labels = {spec: label for specs in plan.values() for label, spec in specs.items()}
    for spec in labels:
        validate_integer("trials", spec.trials, 1, MAX_TRIALS)
        validate_integer("seed", spec.seed)
    directory = None if out is None else Path(out)
    execute_tasks = _select_executor(list(labels), jobs, timeout, scheduler, out is not None)

    spec_indices = {spec: index for index, spec in enumerate(labels)}
    settings = {
        "versions": get_main_versions(),
        "installed": {} if directory is None else get_installed_versions(),
        "experiments": {
            name: {label: spec_indices[spec] for label, spec in specs.items()}
            for name, specs in plan.items()
        },
        "entries": describe_value(list(labels)),
        "recipe": report_spec,
    }
    with (_resume_store if resume else _create_store)(directory, settings) as store:
        entry_ids = {
            spec_indices[spec]: store.settings["experiments"][name][label]
            for name, specs in plan.items()
            for label, spec in specs.items()
        }
        _run_missing_trials(labels, entry_ids, store, execute_tasks, progress)
    return {name: Results(store, name) for name in plan}


def _select_executor(
    specs: list[TrialSpec], jobs: int, timeout: float | None, scheduler: str | None, is_stored: bool
) -> TaskExecutor:
    """Return the function that runs tasks: in worker processes, or in this one where allowed."""

    def run_in_process(tasks: Iterable[TrialTask]) -> Generator[TrialResult, None, None]:
        with limit_to_one_thread():
            yield from (run_trial(specs[task.spec_index], task) for task in tasks)

    needs_workers = jobs != 1 or timeout is not None or scheduler is not None
    if not needs_workers and not is_stored:
        return run_in_process
    try:
        pickled_specs = cloudpickle.dumps(specs)
    except Exception as error:
        if not needs_workers:
            return run_in_process
        raise SetupError(
            f"an agent or environment cannot be pickled for a worker process ({error}): "
            f"build it inside its factory, or pass jobs=1 and no timeout"
        ) from error
    return lambda tasks: run_in_workers(pickled_specs, tasks, jobs, timeout, scheduler)


@contextmanager
def _create_store(directory: Path | None, settings: RunSettings) -> Iterator[ResultStore]:
    """Yield a new store, and delete it after a `SetupError`."""
    is_new_directory = directory is not None and not directory.exists()
    if directory is not None:
        create_output_directory(directory)
    store = ResultStore.create(directory, settings)
    try:
        yield store
    except SetupError:
        if directory is not None:
            store.close()
            (directory / FILE_NAME).unlink()
            if is_new_directory:
                directory.rmdir()
        raise


@contextmanager
def _resume_store(directory: Path | None, settings: RunSettings) -> Iterator[ResultStore]:
    """Yield the store in `directory`, extended to `settings`; roll back after a `SetupError`."""
    if directory is None:
        raise ValueError("resume requires out, the directory of the run to continue")
    store = ResultStore.open(directory)
    stored_settings = store.settings
    try:
        if store.version < FORMAT_VERSION:
            raise ValueError(f"an earlier release wrote it, in format {store.version}")
        store.replace_settings(merge_settings(stored_settings, settings))
    except ValueError as error:
        raise ValueError(f"cannot resume the run in {directory}: {error}") from None
    try:
        yield store
    except SetupError:
        store.replace_settings(stored_settings)
        raise


def _run_missing_trials(
    labels: Mapping[TrialSpec, str],
    entry_ids: Mapping[int, int],
    store: ResultStore,
    execute_tasks: TaskExecutor,
    progress: bool,
) -> None:
    """Run and store each trial that is absent from `store` or has failed.

    `entry_ids` maps the index of each spec in `labels` to its entry id in `store`.
    """
    completed_trials = [
        {row["trial"] for row in store.read_records(entry_ids[index]) if "error" not in row}
        for index in range(len(labels))
    ]
    # The tasks that are dispatched and unfinished, oldest first.
    pending_tasks: dict[tuple[int, int], str] = {}

    def generate_tasks() -> Iterator[TrialTask]:
        # Trial 0 of every spec runs first, so that an invalid configuration is reported early.
        for trial in range(max(spec.trials for spec in labels)):
            for index, (spec, label) in enumerate(labels.items()):
                if trial < spec.trials and trial not in completed_trials[index]:
                    pending_tasks[index, trial] = f"{label}, trial {trial}"
                    yield TrialTask(index, trial, label)

    total = sum(spec.trials for spec in labels)
    initial = sum(map(len, completed_trials))
    bar = tqdm(total=total, initial=initial, unit="trial", disable=not progress, leave=False)
    try:
        with bar, closing(execute_tasks(generate_tasks())) as results:
            for result in results:
                store.add_result(entry_ids[result.spec_index], result)
                del pending_tasks[result.spec_index, result.record["trial"]]
                bar.update()
    except KeyboardInterrupt as interruption:
        for description in list(pending_tasks.values())[:1]:
            interruption.add_note(f"Running longest: {description}.")
        raise
