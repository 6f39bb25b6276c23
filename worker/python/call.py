"""`worker.analyze`. Every command imports this, so it loads nothing until it is called."""

import os
from typing import TYPE_CHECKING, Any

from worker.errors import UsageError

if TYPE_CHECKING:
    from worker.python.result import Result


class ArgumentError(UsageError, ValueError):
    """An argument is wrong, or does not fit the table."""


class AnalysisWarning(UserWarning):
    """Something to know of how the table was read, such as that rows were rejected."""


def analyze(
    table: Any,
    *,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    rejects: str | os.PathLike[str] | None = None,
    **options: Any,
) -> "Result":
    """Estimate θ and find its shifts, as `theta analyze` does.

    >>> result = analyze(table, outcome="result", by=["lab"], time="date", every="1w")
    >>> result.periods.to_pandas()

    `table` is a pandas, Polars or Arrow table, a path, or a list of paths. `options` are those of
    `theta analyze --help`, with underscores for dashes, and a list for repeats. `encoding`,
    `header` and `sheet` are for files, and `rejects` names a file for the rejected rows.

    Raises ArgumentError, a ValueError. Each of `result.notes` is also an AnalysisWarning.
    """
    import warnings

    from worker.python.arguments import in_python_terms, read_arguments
    from worker.python.result import Result, open_analysis

    try:
        settings = read_arguments(options)
        result = Result(*open_analysis(table, *settings, encoding, header, sheet, rejects))
    except UsageError as error:
        raise ArgumentError(in_python_terms(str(error), options)) from None
    if result.notes:
        warnings.warn("\n".join(result.notes), AnalysisWarning, stacklevel=2)
    return result
