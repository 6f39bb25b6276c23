"""The monitor's budget of false incidents, shared out among its streams.

`all` and each grouping get an equal part, and a stream has as much of its grouping's as it has had
of the traffic. So the parts add up to the whole however many streams there are, and a thousand
small streams do not make a large one deaf. A stream has about one chance to stray for each span of
time as long as its episode, and so needs a log-likelihood ratio of

    ln(the time between false incidents / (its part × the span))

Where `all` is the only stream, and its own budget is the stricter, its alert is enough.
"""

from math import log
from typing import NamedTuple

from worker.config.time.durations import YEAR_MS
from worker.config.watch_settings import WatchSettings
from worker.engine.incidents.evidence import Report, log_likelihood_ratio

# About what any alert has.
LEAST_SCORE = log(1000)


class Budget(NamedTuple):
    incident_every_ms: float
    alert_every_ms: float
    has_fixed_dispersion: bool = False

    @classmethod
    def of(cls, settings: WatchSettings) -> "Budget":
        alert_every_ms = settings.false_alarm_every_ms or YEAR_MS
        return cls(settings.false_incident_every_ms, alert_every_ms, bool(settings.dispersion))

    @property
    def trusts_alerts(self) -> bool:
        return self.incident_every_ms <= self.alert_every_ms

    def needed_score(self, part: float, span_ms: int) -> float:
        beyond_an_alert = max(log(self.incident_every_ms / (part * self.alert_every_ms)), 0.0)
        return max(log(self.incident_every_ms / (part * span_ms)), LEAST_SCORE + beyond_an_alert)


def score(report: Report, explained: float = 0.0) -> float:
    """The log-likelihood ratio that θ is more than expected, with `explained` bad ones allowed for.

    It is discounted for dispersion, for swings, and for an expectation that rests on little.
    """
    (bad, _), size = report.after, report.size
    expected, before_size = report.expected + explained / max(size, 1), sum(report.before)
    if report.threshold is not None:
        limit = report.threshold if report.direction == "up" else 1 - report.threshold
        expected, before_size = max(expected, limit), 0
    if bad <= expected * size:
        return 0.0
    if before_size:
        pooled = (bad + expected * before_size) / (size + before_size)
        ratio = log_likelihood_ratio(bad, size, pooled)
        ratio += log_likelihood_ratio(expected * before_size, before_size, pooled)
    else:
        ratio = log_likelihood_ratio(bad, size, expected)
    swings = size * report.expected * (1 - report.expected) * report.swing_variance
    return ratio / (report.dispersion + swings)
