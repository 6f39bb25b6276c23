"""`theta analyze`."""

import atexit
import gc
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import click
from click.core import ParameterSource

from worker.cli.fileoptions import PATH, file_options, tell
from worker.cli.options import input_options, watch_options
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.errors import ThetaError, UsageError

_NEED_TIME = ("every", "window", "season", "false_alarm_every", "forget_after")


@click.command("analyze")
@file_options
@click.option("--every", metavar="LENGTH", help="Also give θ for each period: 1h, 1d, 1w, 1mo.")
@click.option("--json", "as_json", is_flag=True, help="JSON Lines in place of the table.")
@click.option("--html", type=PATH, metavar="FILE", help="Write a self-contained report.")
@input_options
@watch_options
def command(
    path: Path,
    encoding: str,
    header: bool | None,
    rejects: Path | None,
    every: str | None,
    as_json: bool,
    html: Path | None,
    input_settings: InputSettings,
    watch_settings: WatchSettings,
) -> None:
    """Estimate θ and find its shifts in a file, with no broker.

    FILE is CSV, TSV, a plain list of outcomes, JSON Lines or Parquet, gzipped or not;
    - is standard input. Fields go by name, or by column number.
    """
    if input_settings.time is None:
        _refuse_options_that_need_time()
    # Loading Numba makes many objects and no garbage. Searching them for it, on the way in and
    # again on the way out, would be much of a small file's time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)

    from worker.count.times import zone_named
    from worker.files import jsonlines, tables
    from worker.files.analysis import analyze
    from worker.files.counting import Counter
    from worker.files.periods import Calendar
    from worker.files.progress import explaining_compilation
    from worker.files.read.opening import check_outputs, open_rows, writing
    from worker.files.rejects import open_account
    from worker.output.results import encode

    context = click.get_current_context()
    context.with_resource(explaining_compilation())
    zone = zone_named(input_settings.timezone)
    calendar = None if every is None else Calendar.every(every, zone)
    check_outputs(path, {"--rejects": rejects, "--html": html})
    with open_rows(path, input_settings, encoding, header) as file:
        counter = Counter(file, input_settings, watch_settings)
        context.with_resource(closing(counter.spool))
        with open_account(file, rejects) as account:
            counter.count(account)
    tell(file.notes)
    account.refuse_if_all_rejected()
    analysis = analyze(counter.spool, counter.newest_ms, watch_settings, counter.by_row)
    tell([*account.summary(), *analysis.notes()])

    if html is not None:
        from worker.web.report import render_report

        report = render_report(
            "standard input" if str(path) == "-" else path.name,
            analysis.estimates,
            analysis.alerts,
            lambda streams: analysis.history(streams, zone),
            account.by_reason(skipped=False),
            analysis.by_row,
        )
        with writing(html) as page:
            page.write(report)
    if as_json:
        _write(map(encode, jsonlines.objects(analysis, account, calendar)))
    else:
        lines = tables.lines(analysis, account, calendar)
        _write(line.encode(sys.stdout.encoding, "backslashreplace") for line in lines)


def _write(lines: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(line + b"\n" for line in lines)
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # Click ends quietly: the reader has all that it wanted.
    except OSError as error:
        raise ThetaError(f"cannot write the results: {error.strerror}") from None


def _refuse_options_that_need_time() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if typed and option.name in _NEED_TIME:
            raise UsageError(
                f"{option.opts[0]} needs --time FIELD: rows alone have no length of time"
            )
