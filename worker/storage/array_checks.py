"""A snapshot's arrays: their versions, and the checks without which no kernel may see them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from worker.engine import lateness, revisions, totals, windows
from worker.engine.detection import shifts, thresholds
from worker.engine.stream_table import Column
from worker.storage import incident_state, period_arrays
from worker.storage.structures import ArrayHeader, NewerState

_VERSIONS = {
    "name_bytes": 1,
    "name_lengths": 1,
    "open": 1,
    "future": 1,
    "lateness": lateness.VERSION,
    period_arrays.KIND: period_arrays.VERSION,
    incident_state.KIND: incident_state.VERSION,
    "window": windows.VERSION,
    "judged": windows.VERSION,
    totals.COLUMN: totals.VERSION,
    revisions.COLUMN: revisions.VERSION,
    shifts.COLUMN: shifts.VERSION,
    thresholds.COLUMN: thresholds.VERSION,
}


def array_headers(arrays: Mapping[str, Column]) -> list[ArrayHeader]:
    """With today's versions."""
    return [
        ArrayHeader(name, _VERSIONS[_kind(name)], array.dtype.str, array.shape)
        for name, array in arrays.items()
    ]


def require_versions(headers: Sequence[ArrayHeader]) -> None:
    for header in headers:
        if header.version != _VERSIONS.get(_kind(header.name)):
            raise NewerState(f"version {header.version} of the array {header.name!r}")


def split_arrays(
    headers: Sequence[tuple[str, str, tuple[int, ...]]], parts: Sequence[Column]
) -> dict[str, Column]:
    """From each array's name, dtype and shape, and its bytes."""
    return {
        name: part.view(dtype).reshape(shape)
        for (name, dtype, shape), part in zip(headers, parts, strict=True)
    }


def require_like(name: str, array: Column, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(
            f"its array {name} is {array.dtype} {array.shape}, and not {np.dtype(dtype)} {shape}"
        )


def _kind(name: str) -> str:
    return name.partition("/")[0]
