"""Data frames as Arrow columns. Neither pandas nor Polars is imported: they are the caller's."""

from typing import Any

import pyarrow as pa

from worker.files.read.typed.in_memory import Frame


def frame_of(table: Any) -> Frame:
    """Raises TypeError for what is no table."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(table).__mro__}
    if libraries & {"pandas", "polars"} and hasattr(table, "to_frame"):
        table = table.to_frame()
    if "pandas" in libraries and hasattr(table, "columns"):
        return _of_pandas(table)
    if "polars" in libraries:
        return _of_polars(table.collect() if hasattr(table, "collect") else table)
    if not isinstance(table, dict) and not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(
            "`table` is a pandas, Polars or Arrow table, a path or a list of paths, "
            f"and not {type(table).__name__}"
        )
    arrow = pa.table(table)
    return Frame(arrow.column_names, len(arrow), lambda at, rows: arrow.column(at).slice(0, rows))


def _of_polars(frame: Any) -> Frame:
    def column(at: int, rows: int) -> Any:
        series = frame.to_series(at).head(rows)
        if series.dtype.is_object():
            return _spelled(series)
        categories = getattr(series.dtype, "categories", None)
        if categories is None or not hasattr(categories, "to_series"):
            return pa.chunked_array(series)
        # Polars would number a Categorical afresh, which takes longer than counting it.
        dictionary = pa.chunked_array(categories.to_series()).cast(pa.large_string())
        dictionary = dictionary.combine_chunks()
        indices = pa.chunked_array(series.to_physical())
        return pa.chunked_array(
            [
                pa.DictionaryArray.from_arrays(each, dictionary, safe=False)
                for each in indices.chunks
            ],
            pa.dictionary(indices.type, dictionary.type),
        )

    return Frame(frame.columns, frame.height, column)


def _of_pandas(frame: Any) -> Frame:
    """An index that has a name is a column too."""
    names = [str(name) for name in frame.columns]
    levels = [each for each in frame.index.names if each is not None and str(each) not in names]

    def column(at: int, rows: int) -> Any:
        head = frame.iloc[:rows]
        if at < len(names):
            return _from_pandas(head.iloc[:, at])
        return _from_pandas(head.index.get_level_values(levels[at - len(names)]).to_series())

    return Frame([*names, *map(str, levels)], len(frame), column)


def _from_pandas(series: Any) -> Any:
    kind = str(series.dtype)
    if kind.startswith("period"):
        # Arrow would get the period's number.
        series = series.dt.start_time
    elif kind.startswith("interval"):
        series = series.astype("category")
    if str(series.dtype) == "category":
        categories = series.cat.categories
        if str(categories.dtype).startswith(("interval", "period")):
            series = series.cat.rename_categories(categories.astype(str))
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Values of several types, as from a spreadsheet.
        return _spelled(series.astype(object).where(series.notna(), None))
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _spelled(values: Any) -> Any:
    return pa.chunked_array([[None if each is None else str(each) for each in values]], pa.string())
