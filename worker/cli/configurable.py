"""--config and --monitor, for any command.

A monitor's entries in the file become click's defaults, so the command line and THETA_ variables
win over them, and a command needs no code of its own for the file.
"""

import importlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from worker.cli.options import TEXT, monitor_name
from worker.cli.printing import print_text, tell
from worker.config.config_file import Entry, Section, choose, read_sections
from worker.config.monitor import Monitor
from worker.config.options import options_of
from worker.errors import ThetaError, UsageError

# The file may hold any option of these commands. Each command takes those that it has.
_COMMANDS_WITH_KEYS = ("run", "analyze", "send", "status")
_NEED_TIME = (
    "every",
    "window",
    "season",
    "false-alarm-every",
    "forget-after",
    "false-incident-every",
    "settle-after",
)
_CONTEXTS = "theta.monitor_contexts"


class Configurable(click.Command):
    """`command`, called once for each monitor, with its Section as the context's `obj`.

    `together` gets what those calls return. Without it, the command works on one monitor only.
    """

    def __init__(
        self, command: click.Command, together: Callable[[list[Any]], object] | None = None
    ) -> None:
        which = "Only this monitor of the file."
        self._config = click.Option(
            ["--config"], envvar="THETA_CONFIG", metavar="FILE", expose_value=False,
            help="A TOML file of options, with a [monitor.NAME] table for each monitor.",
        )  # fmt: skip
        self._monitor = click.Option(
            ["--monitor", "monitor_names"], envvar="THETA_MONITOR", type=TEXT, multiple=True,
            metavar="NAME", expose_value=False, help=which + " Repeatable." * bool(together),
        )  # fmt: skip
        super().__init__(
            command.name,
            callback=command.callback,
            params=[self._config, self._monitor, *command.params],
            help=command.help,
        )
        self._together = together

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        parse = super().make_context

        def make(**settings: Any) -> click.Context:
            # Parsing uses the list up.
            return parse(info_name, list(args), parent, **extra, **settings)

        sections = self._sections(args, parent)
        contexts = [
            make(default_map=self._defaults(section), obj=section) for section in sections
        ] or [make()]
        first = contexts[0]
        # Monitors that differ only in what this command does not take are all one to it.
        if self._together is None and any(each.params != first.params for each in contexts):
            names = ", ".join(section.name for section in sections)
            raise UsageError(
                f"theta {info_name} takes one monitor of {sections[0].path}; "
                f"choose it with --monitor: {names}"
            )
        if info_name == "analyze" and sections and not first.params["time"]:
            first = make(default_map=self._timeless(first), obj=sections[0])
        first.meta[_CONTEXTS] = contexts if self._together else [first]
        return first

    def invoke(self, ctx: click.Context) -> None:
        invoke = super().invoke
        outcomes = [invoke(each) for each in ctx.meta[_CONTEXTS]]
        if self._together is not None:
            self._together(outcomes)

    def _sections(self, args: list[str], parent: click.Context | None) -> list[Section]:
        """None without --config."""
        trial = click.Context(self, parent, resilient_parsing=True)
        given, _, _ = self.make_parser(trial).parse_args(list(args))
        path, names = (
            option.consume_value(trial, given)[0] for option in (self._config, self._monitor)
        )
        names = names if isinstance(names, list | tuple) else ()
        if "--help" in args or "-h" in args:
            return []
        if not isinstance(path, str):
            if names:
                raise UsageError("--monitor names a table of a file; give that with --config")
            return []
        keys = {key for name in _COMMANDS_WITH_KEYS for key, _ in _keyed(_command(name))}
        return choose(read_sections(Path(os.path.expanduser(path)), keys), names)  # noqa: PTH111

    def _defaults(self, section: Section) -> dict[str, Callable[[], object]]:
        """Lazy, so that a variable need not be set for an entry that is overridden or not used."""
        options, entries = dict(_keyed(self)), section.entries
        defaults: dict[str, Callable[[], object]] = {
            str(options[key].name): partial(_value, section, key, options[key])
            for key in entries.keys() & options.keys()
        }
        if "group" in options and "topic" in entries and "topic" not in options:
            topic = click.Option(["--topic"])
            defaults.setdefault("group", lambda: f"theta.{_value(section, 'topic', topic)}")
        return defaults

    def _timeless(self, ctx: click.Context) -> dict[str, Any]:
        """A topic's records always have times. An export of them without any can still be tried."""
        defaults = dict(ctx.default_map or {})
        unused = [
            key
            for key, option in _keyed(self)
            if key in _NEED_TIME and defaults.pop(str(option.name), None)
        ]
        if unused:
            tell([f"without --time FIELD, these of {ctx.obj.path} are unused: {', '.join(unused)}"])
        return defaults


def for_each_monitor(command: click.Command) -> Configurable:
    """One monitor's failure does not keep the command from the others."""

    def attempt(**values: Any) -> ThetaError | None:
        assert command.callback is not None
        contexts = click.get_current_context().meta[_CONTEXTS]
        if len(contexts) > 1 and not values.get("as_json"):
            is_first = click.get_current_context() is contexts[0]
            print_text([""] * (not is_first) + [f"Monitor {monitor_name()}", ""])
        try:
            command.callback(**values)
        except ThetaError as error:
            return error
        return None

    def report(outcomes: list[ThetaError | None]) -> None:
        if errors := [error for error in outcomes if error]:
            tell(map(str, errors[:-1]))
            raise errors[-1]

    patient = click.Command(command.name, None, attempt, command.params, command.help)
    return Configurable(patient, together=report)


def _command(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"worker.cli.commands.{name}").command
    return command


def _keyed(command: click.Command) -> Iterator[tuple[str, click.Option]]:
    for option in command.params:
        if isinstance(option, click.Option) and option.expose_value:
            yield max(option.opts, key=len).removeprefix("--"), option


def _value(section: Section, key: str, option: click.Option) -> object:
    """Checked here, where the mistake can be given its place in the file."""
    entry = section.entries[key]
    setting = next((each for each in options_of(Monitor) if each.name == key), None)
    takes_one = setting.gather is None if setting else not option.multiple
    try:
        texts = _texts(entry, option, takes_one)
        if isinstance(option.type, click.Path) or option.metavar == "FILE":
            texts = [_beside(section.path, text) for text in texts]
        for text in texts:
            option.type.convert(text, None, None)
            if setting is not None:
                setting.parse(text)
    except (UsageError, click.BadParameter) as error:
        raise UsageError(f"{entry.place}: {error}") from None
    return texts if option.multiple else texts[0]


def _texts(entry: Entry, option: click.Option, takes_one: bool) -> list[str]:
    metavar = option.metavar or ""
    if isinstance(entry.value, dict) and "=" not in metavar:
        raise UsageError("this takes a value, not a table")
    texts = entry.texts()
    if takes_one and texts and ("," in metavar or metavar == "SERVERS"):
        return [",".join(texts)]
    if (takes_one and len(texts) > 1) or not (texts or option.multiple):
        raise UsageError("this takes one value, not a list")
    return texts


def _beside(config: Path, path: str) -> str:
    """So that the file means the same from any working directory."""
    return path if path == "-" else str(config.parent / os.path.expanduser(path))  # noqa: PTH111
