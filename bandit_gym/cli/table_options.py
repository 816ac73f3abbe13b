"""The options shared by the commands that read a table or a log."""

import csv
import functools
import os
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..data.log import Log

Command = Callable[..., Any]


def add_table_options(command: Command) -> Command:
    """Add the options of `read_table`; `command` gets the specified ones as `table_options`."""
    return _add_option_group(
        command,
        "table_options",
        sep=click.option("--sep", metavar="CHAR", help=r"The field separator; \t for a tab."),
        decimal=click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        encoding=click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16."),
        header=click.option(
            "--no-header",
            "header",
            is_flag=True,
            callback=lambda _context, _option, is_set: False if is_set else None,
            help="The first line is data, and columns are named 0, 1, …",
        ),
        sheet=click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    )


def add_log_options(command: Command) -> Command:
    """Add the options of `read_log`; `command` gets the specified ones as `log_options`."""
    column_option = functools.partial(click.option, metavar="COLUMN")
    return _add_option_group(
        command,
        "log_options",
        action=column_option("--action", help="The logged action."),
        reward=column_option("--reward", help="The observed reward."),
        cost=column_option("--cost", help="A cost to minimize, in place of --reward."),
        context=create_name_list_option("--context", "The columns known before each decision."),
        categorical=create_name_list_option(
            "--categorical", "Categorical context or item columns."
        ),
        arms=create_name_list_option("--arms", "Arms to list first, including any the log lacks."),
        propensity=column_option("--propensity", help="The probability of the logged action."),
        mask=column_option("--mask", help="The available arms, as a|b, or * for all."),
        cluster=column_option("--cluster", help="The unit that was randomized, or that repeats."),
        time=column_option("--time", help="The time of each decision."),
        group=column_option("--group", help="The subgroups that `evaluate` reports on."),
        arm_features=click.option(
            "--arm-features", metavar="FILE", help="An item table: each arm's label and features."
        ),
        position=column_option("--position", help="The slot in which the arm was shown."),
        drop_incomplete=click.option(
            "--drop-incomplete",
            is_flag=True,
            callback=lambda _context, _option, is_set: is_set or None,
            help="Drop rows with no action or reward.",
        ),
    )


def create_table_source(path: str | os.PathLike[str], table_options: Mapping[str, Any]) -> Any:
    """Combine `path` and `table_options` into a source for `read_log` or `data=`."""
    return {"path": os.fspath(path), **table_options} if table_options else os.fspath(path)


def create_item_source(path: str, table_options: Mapping[str, Any]) -> Any:
    """Return the source of an item table. A text file shares the log's text options."""
    from ..data.io.loading import is_text_file

    names = ["decimal", *["sep", "encoding", "header"] * is_text_file(path)]
    return create_table_source(path, {k: v for k, v in table_options.items() if k in names})


def read_log_from_options(
    path: str | os.PathLike[str], log_options: Mapping[str, Any], table_options: Mapping[str, Any]
) -> "Log":
    """Read the log at `path` with the command's `log_options` and `table_options`."""
    from ..data.io.loading import open_table, release_memory
    from ..data.reading import read_log

    if {"reward", "cost"} <= log_options.keys():
        raise click.UsageError(
            "--reward and --cost cannot be combined: --cost names a column to minimize, in place "
            "of --reward. To maximize reward minus cost, add that column and pass it as --reward"
        )
    source = create_table_source(path, table_options)
    if "action" not in log_options or not {"reward", "cost"} & log_options.keys():
        source = open_table(source, [])
        if not source.log_defaults:
            raise click.UsageError("a file needs --action and --reward, or --action and --cost")
    options = dict(log_options)
    if "arm_features" in options:
        options["arm_features"] = create_item_source(options["arm_features"], table_options)
    with warnings.catch_warnings():  # The commands print the unused columns instead.
        warnings.filterwarnings("ignore", "the log is read without context")
        log = read_log(source, **options)
    release_memory()
    return log


def _add_option_group(
    command: Command, parameter_name: str, **options: Callable[[Command], Command]
) -> Command:
    """Add `options` to `command`, which gets their non-None values as the dict `parameter_name`."""

    @functools.wraps(command)
    def invoke_command(*args: Any, **kwargs: Any) -> Any:
        group = {name: value for name in options if (value := kwargs.pop(name)) is not None}
        return command(*args, **kwargs, **{parameter_name: group})

    decorated: Command = invoke_command
    for option in reversed(options.values()):
        decorated = option(decorated)
    return decorated


def create_name_list_option(option: str, help: str) -> Callable[[Command], Command]:
    """Create a repeatable option that takes comma-separated names."""

    def split_names(_context: click.Context, _option: Any, values: Any) -> list[str] | None:
        return [name for value in values for name in next(csv.reader([value]))] or None

    return click.option(option, multiple=True, metavar="A,B,…", callback=split_names, help=help)
