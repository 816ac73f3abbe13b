"""The `bandit-gym` command. Every `click` command in a module of this package is a subcommand.

Commands import large libraries inside their functions, so that `--help` starts quickly.
"""

import atexit
import gc
import io
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click
import gymnasium as gym


class CommandGroup(click.Group):
    """A group that reports an expected error in one line, without a traceback."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # The encoding of redirected output may lack "±" or a label's characters, as on Windows.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        # Garbage collection of the libraries' objects, at import and at exit, otherwise takes a
        # quarter of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ValueError, TypeError, OSError, ImportError, gym.error.Error) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bandit-shift-gym")
def main() -> None:
    """Compare bandit agents that start from possibly biased logged data."""


for _module in iter_modules(__path__):
    for _value in vars(import_module(f".{_module.name}", __name__)).values():
        if isinstance(_value, click.Command):
            main.add_command(_value)
