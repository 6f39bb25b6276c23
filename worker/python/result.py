"""What `worker.analyze` gives."""

import html
import os
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError
from worker.files.analysis import Analysis, analyze_table, title_of
from worker.files.counting import step_rows_for
from worker.files.read.batch import RowFile
from worker.files.read.opening import check_outputs, open_rows
from worker.files.read.typed.in_memory import TableInMemory
from worker.output.tables.flat_tables import FlatTables
from worker.output.tables.plain_text import table_lines
from worker.python.arguments import in_python_terms
from worker.python.frames import frame_of

_REPORT_HEIGHT_PX = 800


class Result:
    """`estimates`, `periods`, `alerts` and `incidents` are Arrow tables, made when first read."""

    def __init__(self, title: str, analyzing: AbstractContextManager[Analysis]) -> None:
        exits = ExitStack()
        self._title, self._analysis = title, exits.enter_context(analyzing)
        # Periods and charts may come from a temporary file, which lives as long as this does.
        weakref.finalize(self, exits.close)
        self._flat = FlatTables(self._analysis.input_settings, self._analysis.by_row)
        account = self._analysis.account
        self.rows, self.counted = account.records, account.counted
        self.skipped, self.rejected = dict(account.skipped), dict(account.rejected)
        self.notes = [in_python_terms(note) for note in self._analysis.notes]

    @cached_property
    def estimates(self) -> Any:
        """A row for each stream."""
        return self._flat.estimates(self._analysis.estimates)

    @cached_property
    def periods(self) -> Any:
        """A row for each period and stream that has observations. Empty without `every`."""
        watch_settings = self._analysis.estimates.watch_settings
        return pa.concat_tables(self._flat.periods(self._analysis.periods(), watch_settings))

    @cached_property
    def alerts(self) -> Any:
        return self._flat.alerts(self._analysis.alerts)

    @cached_property
    def incidents(self) -> Any:
        """A row for each incident, as it last stood: the open ones first, then the newest."""
        return self._flat.incidents(self._analysis.incidents)

    def to_html(self) -> str:
        """The self-contained report that `theta analyze --html` writes."""
        from worker.web.report import report_html

        return report_html(self._title, self._analysis)

    def _repr_html_(self) -> str:
        # In a frame, the report's styles and scripts cannot touch the notebook's.
        return (
            f'<iframe title="θ in {html.escape(self._title)}" '
            'sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {_REPORT_HEIGHT_PX}px; border: 0" '
            f'srcdoc="{html.escape(self.to_html())}"></iframe>'
        )

    def __repr__(self) -> str:
        lines = table_lines(self._analysis, with_periods=False, whole="the result's tables have")
        return "\n".join(map(in_python_terms, lines))


def open_analysis(
    table: Any,
    input_settings: InputSettings,
    watch_settings: WatchSettings,
    encoding: str | None,
    header: bool | None,
    sheet: str | None,
    rejects: str | os.PathLike[str] | None,
) -> tuple[str, AbstractContextManager[Analysis]]:
    """A title, and the analysis, which is made on entering it."""
    paths, rejects_path = _paths_of(table), None if rejects is None else Path(rejects)
    check_outputs(paths or [], {"--rejects": rejects_path})
    opening: AbstractContextManager[RowFile]
    if paths is not None:
        opening = open_rows(paths, input_settings, encoding or "utf-8", header, sheet)
    elif (encoding, header, sheet) != (None, None, None):
        raise UsageError("`encoding`, `header` and `sheet` are for files, and this is a table")
    else:
        frame = frame_of(table)
        # Counts, ids and a list of rejects all need each row for itself.
        step_rows = None
        if not (input_settings.count_fields or input_settings.has_versions or rejects_path):
            step_rows = 0 if input_settings.time else step_rows_for(frame.row_count)
        opening = nullcontext(TableInMemory(frame, input_settings, step_rows))
    title = title_of(paths) if paths else "a table"
    return title, analyze_table(opening, input_settings, watch_settings, rejects_path)


def _paths_of(table: Any) -> Sequence[Path] | None:
    listed = table if isinstance(table, list | tuple) else [table]
    if all(isinstance(each, str | os.PathLike) for each in listed):
        return [Path(each).expanduser() for each in listed]
    return None
