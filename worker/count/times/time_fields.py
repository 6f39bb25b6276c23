"""A record's event time, from the field or fields that --time names."""

from collections.abc import Iterator, Mapping

from worker.config.input_settings import InputSettings
from worker.count.checks.doubt import Doubt
from worker.count.reasons import Verdicts
from worker.count.times.time_column import Times
from worker.errors import UsageError
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts


class TimeFields:
    def __init__(self, input_settings: InputSettings) -> None:
        if len(input_settings.time_fields) > 1:
            raise UsageError("--time takes one field")
        self._name = input_settings.time or ""
        self._times = Times(input_settings.time_format, input_settings.timezone)

    def read(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> Ints:
        return self._times.read(columns[self._name], verdicts)

    def doubts(self) -> Iterator[Doubt]:
        return self._times.doubts(self._name)
