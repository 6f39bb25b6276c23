"""Click's options, derived from the settings. Each can also be set as THETA_<OPTION>."""

import functools
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from worker.config.config_file import Section
from worker.config.input_settings import InputSettings
from worker.config.options import Option, options_of, parse_share, read_settings
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value read by a function. In the environment, repeats are split as a shell would."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except UsageError as error:
            self.fail(str(error), param, ctx)

    def split_envvar_value(self, rv: str) -> Sequence[str]:
        try:
            return shlex.split(rv)
        except ValueError:
            raise UsageError("a THETA_ variable has a quote that is never closed") from None


class _WholeText(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> Sequence[str]:
        return [rv]


TEXT = Parsed("value", str)
PROBABILITY = Parsed("share", parse_share)


def option(*names: str, **settings: Any) -> Decorator:
    long_name = next(name for name in names if name.startswith("--"))
    variable = "THETA_" + long_name[2:].replace("-", "_").upper()
    return click.option(*names, envvar=variable, **settings)


def _section() -> Section | None:
    return click.get_current_context().find_object(Section)


def monitor_name() -> str:
    """That of the config file's table that the command is being called for, or else empty."""
    section = _section()
    return section.name if section else ""


def _gathered(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Adds `options` to a command, which then gets `build(**their values)` as `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**values: Any) -> Any:
            given = {key: values.pop(key) for key in keys}
            try:
                built = build(**given)
            except UsageError as error:
                if (section := _section()) is None:
                    raise
                raise UsageError(f"{section.place}: {error}") from None
            return command(**values, **{name: built})

        parameters = vars(gather).setdefault("__click_params__", [])
        inherited = len(parameters)
        for add in reversed(options):
            add(gather)
        keys = [parameter.name for parameter in parameters[inherited:]]
        return gather

    return decorate


def settings_options(name: str, kind: type[Struct]) -> Decorator:
    """Adds the options of `kind` to a command, which then gets those settings as `name`."""

    def build(**values: Sequence[str] | bool) -> Struct:
        given = {
            key.replace("_", "-"): ["true"] * value if isinstance(value, bool) else value
            for key, value in values.items()
        }
        return read_settings(kind, given)

    return _gathered(name, build, *map(_click_option, options_of(kind)))


def _click_option(described: Option) -> Decorator:
    """Click only collects the texts, repeats included."""
    names = [f"--{described.name}", *([f"-{described.letter}"] if described.letter else [])]
    if described.metavar is None:
        return option(*names, is_flag=True, help=described.help)
    kind = TEXT if described.gather else _WholeText()
    return option(*names, type=kind, multiple=True, metavar=described.metavar, help=described.help)


def _connection(**values: Any) -> object:
    from worker.kafka.client.connection import Connection

    return Connection.from_options(**values)


input_options = settings_options("input_settings", InputSettings)
watch_options = settings_options("watch_settings", WatchSettings)

# fmt: off
group_option = option("-g", "--group", required=True, metavar="GROUP",
                      help="The workers' group; theirs is theta.<topic> by default.")

# The command gets a Connection, or None where nothing names a server.
connection_options = _gathered(
    "connection", _connection,
    option("-b", "--bootstrap-servers", "servers", metavar="SERVERS",
           help="Kafka brokers, as HOST:PORT[,HOST:PORT]."),
    option("-X", "--property", "properties", type=TEXT, multiple=True, metavar="KEY=VALUE",
           help="A Kafka client property. Repeatable."),
    option("-F", "--properties-file", type=click.Path(path_type=Path), metavar="FILE",
           help="A client.properties file, in Java's spelling or librdkafka's."),
)
# fmt: on
