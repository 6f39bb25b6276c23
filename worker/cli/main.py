"""The `theta` command."""

import importlib
import os
import sys
from collections import Counter

import click

from worker.cli.configurable import Configurable, for_each_monitor
from worker.config.options import given_twice
from worker.errors import ThetaError, UsageError
from worker.terminal import printable

COMMANDS = (
    "demo", "run", "analyze", "status", "infer", "notify", "send", "sample", "broker", "reset",
)  # fmt: skip
# These take --config too. `run` and `notify` see to that themselves.
_FOR_EACH_MONITOR = ("status",)
_FOR_ONE_MONITOR = ("analyze", "infer", "send", "reset")


class _Commands(click.Group):
    """Each command is the function `command` of the module with its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"worker.cli.commands.{cmd_name}").command
        if cmd_name in _FOR_EACH_MONITOR:
            return for_each_monitor(command)
        return Configurable(command) if cmd_name in _FOR_ONE_MONITOR else command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None:
            _check_arguments(command, arguments)
        return name, command, arguments


def _check_arguments(command: click.Command, arguments: list[str]) -> None:
    """Click would keep the last value of an option that is given twice, and drop the rest."""
    parser = command.make_parser(click.Context(command, resilient_parsing=True))
    _, strays, given = parser.parse_args(list(arguments))
    if any("://" in stray for stray in strays):
        # Click's own message would quote it, and it may be a secret.
        raise UsageError("each URL needs its own option before it, such as --notify")
    for option, times in Counter(given).items():
        if (
            times > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            raise UsageError(given_twice(max(option.opts, key=len)))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="theta-worker", prog_name="theta")
def theta() -> None:
    """Count binary observations exactly once, estimate θ, and alert when it shifts."""


def main() -> None:
    # Arrow's own allocator reserves a gigabyte of address space, and is chosen on import.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # We do no linear algebra, and each BLAS thread costs start-up time and address space.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        theta(prog_name="theta")
    except ThetaError as error:
        click.echo(f"theta: {printable(str(error))}", err=True)
        sys.exit(error.exit_code)
    except MemoryError:
        sys.exit("theta: out of memory; lower --max-streams, or use fewer windows")
