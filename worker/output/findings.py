"""What the analysis of a table hands to its tables and JSON Lines."""

from collections.abc import Iterator
from typing import Protocol

from worker.config.input_settings import InputSettings
from worker.count.account import Account
from worker.engine.estimates import Alert, Estimates
from worker.engine.incidents.records import Incident
from worker.kernels.arrays import Ints
from worker.output.period_objects import PeriodCounts


class Findings(Protocol):
    input_settings: InputSettings
    estimates: Estimates
    alerts: list[Alert]
    # Every record of every incident, in order.
    incident_records: list[Incident]
    account: Account
    # There is no --time, and times are row numbers.
    by_row: bool

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """The last record of each: the open ones first, and each kind newest first."""

    @property
    def has_periods(self) -> bool: ...

    def periods(self, streams: Ints | None = None) -> Iterator[PeriodCounts]:
        """Of some rows of `estimates` and in their order, or of all; a part at a time."""

    def period_name(self, start_ms: int) -> str: ...
