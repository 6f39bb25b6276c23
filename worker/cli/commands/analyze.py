"""`theta analyze`."""

import atexit
import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from worker.cli.fileoptions import PATH, reading_options
from worker.cli.options import input_options, watch_options
from worker.cli.printing import (
    STANDARD_OUTPUT,
    print_json,
    print_text,
    refuse_two_printed,
    tell,
    write_csv,
)
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings

if TYPE_CHECKING:
    from worker.files.analysis import Analysis


@click.command("analyze")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="JSON Lines in place of the table.")
@click.option(
    "--csv",
    type=PATH,
    metavar="FILE",
    help="Write the periods, with --every, or else the streams. - is standard output.",
)
@click.option("--html", type=PATH, metavar="FILE", help="Write a self-contained report.")
@input_options
@watch_options
def command(
    paths: tuple[Path, ...],
    sheet: str | None,
    encoding: str,
    header: bool | None,
    rejects: Path | None,
    as_json: bool,
    csv: Path | None,
    html: Path | None,
    input_settings: InputSettings,
    watch_settings: WatchSettings,
) -> None:
    """Estimate θ and find its shifts in a file, with no broker.

    FILE is a table (CSV, TSV, spaces, a workbook, Parquet), JSON or a plain list of outcomes,
    compressed or not; - is standard input. Several are read as one. Fields go by name, or by
    column number.
    """
    # Loading Numba makes many objects and no garbage. Searching them for it, on the way in and
    # again on the way out, would be much of a small file's time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)

    from worker.files.analysis import analyze_table, title_of
    from worker.files.progress import explaining_compilation
    from worker.files.read.opening import check_outputs, open_rows, writing
    from worker.output.json_lines import json_lines
    from worker.output.tables.plain_text import table_lines

    refuse_two_printed(csv, as_json)
    csv_file = None if csv == STANDARD_OUTPUT else csv
    check_outputs(paths, {"--rejects": rejects, "--html": html, "--csv": csv_file})
    opening = open_rows(paths, input_settings, encoding, header, sheet)
    analyzing = analyze_table(opening, input_settings, watch_settings, rejects)
    with explaining_compilation(), analyzing as analysis:
        tell(analysis.notes)
        if html is not None:
            from worker.web.report import report_html

            report = report_html(title_of(paths), analysis)
            with writing(html) as page:
                page.write(report)
        if csv is not None:
            _write_csv(csv, analysis)
        if as_json:
            print_json(json_lines(analysis))
        elif csv != STANDARD_OUTPUT:
            print_text(table_lines(analysis))


def _write_csv(path: Path, analysis: "Analysis") -> None:
    from worker.output.tables.csv_text import csv_text
    from worker.output.tables.flat_tables import FlatTables

    flat = FlatTables(analysis.input_settings, analysis.by_row)
    if analysis.has_periods:
        tables = flat.periods(analysis.periods(), analysis.estimates.watch_settings)
    else:
        tables = iter([flat.estimates(analysis.estimates)])
    write_csv(path, csv_text(tables), analysis.has_ascii_names)
