"""Shares and alerts in words, for tables, logs and the page alike."""

import math
from collections.abc import Callable

from worker.engine.estimates import Alert, Shift
from worker.terminal import printable


def share(value: float) -> str:
    """Four decimals, or as many as tell it from 0 or 1. NaN is a dash."""
    if math.isnan(value):
        return "-"
    nearest_end = min(value, 1 - value)
    return f"{value:.{max(4, 1 - math.floor(math.log10(nearest_end or 1)))}f}"


def rate(n1: int, n0: int) -> str:
    """`0.0500 of 1,200`."""
    return f"{share(n1 / (n1 + n0))} of {n1 + n0:,}" if n1 + n0 else "-"


def headline(alert: Alert) -> str:
    """`shift up`, or `above 0.3 firing`."""
    if isinstance(alert, Shift):
        return f"shift {alert.direction}"
    return f"{alert.side} {alert.threshold:g} {alert.state}"


def evidence(alert: Alert, moment: Callable[[int], str | None] | None = None) -> str:
    """The figures behind an alert. A shift's onset is told where `moment` can write a time."""
    if isinstance(alert, Shift):
        change = f"θ from {rate(*alert.before)} to {rate(*alert.after)}"
        if alert.expected is not None:
            change += f", where {share(alert.expected)} was expected"
        return f"{change}, since {moment(alert.onset_ms)}" if moment else change
    if alert.since_ms is not None:
        over = f"since {moment(alert.since_ms)}" if moment else "since it recovered"
    else:
        over = f"in the last {printable(alert.window)}" if alert.window else "so far"
    return f"θ {rate(*alert.counts)} {over}"


def sentence(alert: Alert, moment: Callable[[int], str | None] | None = None) -> str:
    """`shift up in region=north: θ from 0.0500 of 1,200 to 0.2000 of 85`."""
    return f"{headline(alert)} in {printable(alert.stream)}: {evidence(alert, moment)}"
