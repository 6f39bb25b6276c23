"""Numbers that are all distinct, such as latencies, made alike where they are only compared.

As for texts in `count/stand_ins.py`, the first number between two cuts stands in for the rest.
"""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worker.config.input_settings import InputSettings
from worker.count.field_names import fields_of
from worker.count.filters import Filter
from worker.count.values import Outcomes
from worker.files.read.typed.cells import bits_of, values_of
from worker.kernels.arrays import Bytes, Floats
from worker.kernels.byte_access import index, read_only
from worker.kernels.jit import kernel

# A number this near a cut, as a share of its size, is left for its exact spelling to decide.
_NEAR = 1e-6
_ALL_VALID = np.empty(0, np.uint8)


def cuts_by_column(input_settings: InputSettings, columns: Mapping[str, int]) -> dict[int, Floats]:
    """For the columns that every option only compares. `columns` has each field's."""
    uses = [(fields_of(input_settings)[0], Outcomes(input_settings).cuts)]
    uses += [(each.field, Filter(each).cuts) for each in input_settings.conditions]
    needed_whole = {*input_settings.label_fields, *input_settings.time_fields}
    needed_whole |= columns.keys() - {field for field, _ in uses}
    needed_whole |= {field for field, cuts in uses if not cuts}
    cuts: dict[int, list[Decimal]] = defaultdict(list)
    for field, each in uses:
        cuts[columns[field]] += each
    for field in needed_whole:
        cuts.pop(columns[field], None)
    return {column: np.unique(np.array(each, np.float64)) for column, each in cuts.items()}


class Stretches:
    """For the parts of one column, in turn."""

    def __init__(self, kind: Any, cuts: Floats) -> None:
        self._dtype = pa.array([], kind).to_numpy().dtype.type
        margins = np.abs(cuts) * _NEAR + np.finfo(np.float32).tiny
        # Stretch i lies strictly between lows[i] and highs[i].
        self._lows = np.append(-np.inf, cuts + margins)
        self._highs = np.append(cuts - margins, np.inf)
        self._firsts = np.zeros(len(self._lows), self._dtype)
        self._has_first = np.zeros(len(self._lows), np.uint8)

    @staticmethod
    def apply_to(kind: Any) -> bool:
        return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))

    def with_stand_ins(self, part: Any) -> Any:
        values = read_only(values_of(part, self._dtype), self._dtype)
        is_valid = bits_of(part, buffer=0) if part.null_count else _ALL_VALID
        replaced = np.empty(len(values), self._dtype)
        _put_in(values, is_valid, self._lows, self._highs, self._firsts, self._has_first, replaced)
        return pa.array(replaced, mask=is_valid == 0 if part.null_count else None)


@kernel()
def _put_in(
    values: NDArray[Any], is_valid: Bytes, lows: Floats, highs: Floats,
    firsts: NDArray[Any], has_first: Bytes, replaced: NDArray[Any],
) -> None:  # fmt: skip
    for row in range(len(values)):
        value, passed = values[row], 0
        for cut in range(1, len(lows)):
            passed += value > lows[cut]
        stretch = index(passed)
        if lows[stretch] < value < highs[stretch] and (not len(is_valid) or is_valid[row]):
            if not has_first[stretch]:
                firsts[stretch], has_first[stretch] = value, 1
            value = firsts[stretch]
        replaced[row] = value
