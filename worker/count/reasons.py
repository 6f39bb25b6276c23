"""What became of each record, and the limits that one must keep to."""

from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from worker.kernels.arrays import Ints

Verdicts = NDArray[np.uint8]

# Of one record's value, or one row of a file.
MAX_INPUT_BYTES = 16 << 20
MAX_DEPTH = 128
MAX_LABEL_BYTES = 1024
MAX_COUNT = 10**11


class Reason(IntEnum):
    """Metrics and reject headers carry the names, so those are fixed. The numbers are not."""

    COUNTED = 0
    # Skipped.
    TOMBSTONE = auto()
    EMPTY_LIST = auto()
    WITHDRAWN = auto()
    IGNORED = auto()
    FILTERED = auto()
    NO_WHERE_FIELD = auto()
    # Rejected.
    TOO_LARGE = auto()
    TOO_DEEP = auto()
    MALFORMED_JSON = auto()
    MALFORMED_AVRO = auto()
    MALFORMED_PROTOBUF = auto()
    MALFORMED_ROW = auto()
    AMBIGUOUS_ROW = auto()
    NOT_AN_OBJECT = auto()
    NEEDS_REGISTRY = auto()
    UNKNOWN_SCHEMA = auto()
    UNSUPPORTED_SCHEMA = auto()
    SCHEMA_IN_HEADER = auto()
    NESTED_VALUE = auto()
    REPEATED_FIELD = auto()
    MISSING_OUTCOME = auto()
    EMPTY_OUTCOME = auto()
    UNKNOWN_OUTCOME = auto()
    UNREADABLE_OUTCOME = auto()
    MISSING_COUNT = auto()
    SUPPRESSED_COUNT = auto()
    UNREADABLE_COUNT = auto()
    NEGATIVE_COUNT = auto()
    FRACTIONAL_COUNT = auto()
    COUNT_TOO_LARGE = auto()
    POSITIVES_ABOVE_TOTAL = auto()
    MISSING_TIME = auto()
    UNREADABLE_TIME = auto()
    AMBIGUOUS_DATE = auto()
    LABEL_TOO_LONG = auto()
    TOTALS_ROW = auto()
    MISSING_ID = auto()
    ROUNDED_ID = auto()
    MISSING_VERSION = auto()
    UNREADABLE_VERSION = auto()

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def skipped(self) -> bool:
        return Reason.COUNTED < self <= Reason.NO_WHERE_FIELD


def rejected(verdicts: Verdicts) -> NDArray[np.bool_]:
    return verdicts > int(Reason.NO_WHERE_FIELD)


def count_reasons(verdicts: Verdicts, repeats: Ints | None = None) -> dict[Reason, int]:
    """How many records were skipped or rejected, by reason."""
    if not np.count_nonzero(verdicts):
        return {}
    weights = None if repeats is None else repeats[verdicts != 0]
    counts = np.bincount(verdicts[verdicts != 0], weights).astype(np.int64).tolist()
    return {Reason(code): count for code, count in enumerate(counts) if count}
