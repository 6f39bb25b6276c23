"""`theta analyze`."""

import atexit
import gc
from pathlib import Path

import click

from worker.cli.fileoptions import PATH, file_options
from worker.cli.options import input_options, watch_options
from worker.cli.printing import print_json, print_text, tell
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings


@click.command("analyze")
@file_options
@click.option("--json", "as_json", is_flag=True, help="JSON Lines in place of the table.")
@click.option("--html", type=PATH, metavar="FILE", help="Write a self-contained report.")
@input_options
@watch_options
def command(
    path: Path,
    encoding: str,
    header: bool | None,
    rejects: Path | None,
    as_json: bool,
    html: Path | None,
    input_settings: InputSettings,
    watch_settings: WatchSettings,
) -> None:
    """Estimate θ and find its shifts in a file, with no broker.

    FILE is CSV, TSV, a plain list of outcomes, JSON Lines or Parquet, gzipped or not;
    - is standard input. Fields go by name, or by column number.
    """
    # Loading Numba makes many objects and no garbage. Searching them for it, on the way in and
    # again on the way out, would be much of a small file's time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)

    from worker.files.analysis import analyze_table
    from worker.files.progress import explaining_compilation
    from worker.files.read.opening import check_outputs, writing
    from worker.output.json_lines import json_lines
    from worker.output.tables import table_lines

    check_outputs(path, {"--rejects": rejects, "--html": html})
    analyzing = analyze_table(
        path, input_settings, watch_settings,
        encoding=encoding, header=header, rejects=rejects,
    )  # fmt: skip
    with explaining_compilation(), analyzing as analysis:
        tell(analysis.notes)
        if html is not None:
            from worker.web.report import report_html

            report = report_html("standard input" if str(path) == "-" else path.name, analysis)
            with writing(html) as page:
                page.write(report)
        if as_json:
            print_json(json_lines(analysis))
        else:
            print_text(table_lines(analysis))
