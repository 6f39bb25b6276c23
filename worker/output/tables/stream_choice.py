"""Which streams and alerts a table shows, where it has no room for all."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from worker.config.input_settings import InputSettings
from worker.engine.estimates import Alert, Shift, Threshold
from worker.engine.stream_names import grouping_name, grouping_of, is_overflow, overflow_name
from worker.kernels.arrays import Floats, Ints
from worker.model import log_likelihood

STREAMS_SHOWN = 60
_FEWEST_OF_A_GROUPING = 10


def grouping_in(input_settings: InputSettings, name: str) -> str:
    """As `grouping_of`, but it knows that `overflow` belongs to the grouping of --by."""
    return grouping_name(input_settings.by) if name == overflow_name(None) else grouping_of(name)


def streams_to_show(
    input_settings: InputSettings, names: Sequence[str], sizes: Ints, notable: Collection[str]
) -> list[Ints]:
    """Places in `names`: that of `all`, then some for each grouping, in order of name.

    The `notable` are chosen first, and then those with the most observations.
    """
    members: dict[str, list[int]] = defaultdict(list)
    members |= {"": [], **{grouping_name(fields): [] for fields in input_settings.groupings}}
    is_plain = np.array([name not in notable for name in names], np.bool_)
    for place in np.lexsort((-sizes, is_plain)).tolist():
        members[grouping_in(input_settings, names[place])].append(place)
    most = max(STREAMS_SHOWN // max(len(members) - 1, 1), _FEWEST_OF_A_GROUPING)
    return [
        np.array(sorted(places[:most], key=lambda at: (is_overflow(names[at]), names[at])))
        for places in members.values()
        if places
    ]


def weightiest_alerts(alerts: Sequence[Alert], most: int) -> list[Alert]:
    """In order of time. Thresholds that still fire are chosen first. Then the streams take turns,
    each with its strongest alert, so that no stream crowds out the others."""
    last_of_side = {(a.stream, a.side): a for a in alerts if isinstance(a, Threshold)}
    firing = {id(alert) for alert in last_of_side.values() if alert.state == "firing"}
    turns: Counter[str] = Counter()
    ranked: list[tuple[int, int, int]] = []
    for place in np.argsort(-_strengths(alerts), kind="stable").tolist():
        alert = alerts[place]
        turns[alert.stream] += 1
        ranked.append((0 if id(alert) in firing else turns[alert.stream], len(ranked), place))
    chosen = [alerts[place] for _, _, place in sorted(ranked)[:most]]
    return sorted(chosen, key=lambda alert: (alert.time_ms, alert.stream))


def _strengths(alerts: Sequence[Alert]) -> Floats:
    """For a shift, the log of how much likelier two θs make its counts than one. Else 0."""
    pairs = [(a.before, a.after) if isinstance(a, Shift) else ((0, 0), (0, 0)) for a in alerts]
    before, after = np.array(pairs, np.int64).reshape(-1, 2, 2).transpose(1, 2, 0)
    return log_likelihood(*before) + log_likelihood(*after) - log_likelihood(*(before + after))
