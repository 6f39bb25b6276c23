"""Shares, alerts and incidents in words, for tables, logs and the page alike."""

import math
from collections.abc import Callable

from worker.engine.estimates import Alert, Shift
from worker.engine.incidents.records import Incident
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


def percent(value: float) -> str:
    """`5%`, `80%`, `0.31%` or `99.97%`: two digits that tell it from 0 and from 100%."""
    nearest_end = min(value, 1 - value)
    decimals = max(0, -1 - math.floor(math.log10(nearest_end or 1)))
    digits = f"{100 * value:.{decimals}f}"
    return f"{digits.rstrip('0').rstrip('.') if decimals else digits}%"


def incident_sentence(incident: Incident, moment: Callable[[int], str | None] | None = None) -> str:
    """`issuer=US-0 went from 5% to 80% of 412 at 18:00, and explains 97% of the excess`.

    Times are told where `moment` can write them.
    """
    cause = incident.cause
    name, after = printable(cause.stream), _percent_of(*cause.after)
    since = f" since {moment(incident.onset_ms)}" if moment else ""
    if incident.state == "resolved":
        level = f" at {_percent_of(*incident.recovery)}" if incident.recovery else ""
        return f"{name} is back{level}, after {after}{since}"
    before = percent(cause.before[0] / sum(cause.before)) if sum(cause.before) else None
    if incident.state == "settled":
        return f"{name} has settled at {after}{since}" + (f", from {before}" if before else "")
    if before:
        at = f" at {moment(incident.onset_ms)}" if moment else ""
        text = f"{name} went from {before} to {after}{at}"
    else:
        text = f"{name} has been at {after}{since}"
    is_up = incident.direction == "up"
    if incident.threshold is not None:
        text += f", {'above' if is_up else 'below'} the limit of {100 * incident.threshold:g}%"
    if cause.stream != "all":
        whole = "excess" if is_up else "shortfall"
        text += f", and explains {cause.share_of_excess:.0%} of the {whole}"
    return text


def _percent_of(n1: int, n0: int) -> str:
    return f"{percent(n1 / (n1 + n0))} of {n1 + n0:,}" if n1 + n0 else "-"
