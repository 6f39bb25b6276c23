"""One record, kept to be looked at later."""

from typing import NamedTuple

from worker.decode.headers import Headers
from worker.kernels.texts import Texts


class RecordCopy(NamedTuple):
    """Columns of one row each, as `RecordReader.read` takes them."""

    keys: Texts
    values: Texts
    headers: Headers | None

    @classmethod
    def of(cls, keys: Texts, values: Texts, headers: Headers | None, record: int) -> "RecordCopy":
        key, value = (
            Texts.of([texts.at(record) if texts.lengths[record] >= 0 else None])
            for texts in (keys, values)
        )
        return cls(key, value, None if headers is None else headers.copy_of(record))

    @classmethod
    def of_value(cls, value: bytes) -> "RecordCopy":
        return cls(Texts.missing(1), Texts.of([value]), None)
