"""The JSON API's answers, from the shards that this worker owns or follows. See docs/http.md."""

import heapq
import time
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus

import numpy as np

from worker.engine.estimates import Alert, History
from worker.engine.tallies import ALL, NEVER_MS
from worker.kernels.arrays import Ints
from worker.output.chart_data import (
    CHART_PERIODS,
    TREND_PERIODS,
    joined,
    stream_summaries,
    worded_alert,
    worded_incident,
)
from worker.output.method import method, scope
from worker.output.results import Json, rfc3339
from worker.output.stream_details import Questions, stream_details
from worker.shards.worker_status import ShardView, WorkerStatus
from worker.web import health
from worker.web.api.parameters import (
    Parameters,
    Refusal,
    allow_only,
    one_of,
    one_or_none,
    page_of,
    questions_of,
)
from worker.web.api.stream_index import StreamIndex
from worker.web.stream_order import (
    SORTS,
    first_in_order,
    grouping_names,
    is_firing,
    sort_keys,
    window_index,
)

TRAILING_AFTER_MS = 15_000

Views = Mapping[int, ShardView]


def views_of(worker_status: WorkerStatus) -> Views:
    return dict(sorted({**worker_status.mirrored, **worker_status.owned}.items()))


def coverage(worker_status: WorkerStatus, views: Views) -> Json:
    mirrored_age_ms = time.time_ns() // 1_000_000 - worker_status.mirrored_as_of_ms
    return {
        "complete": 0 < worker_status.shard_count <= len(views),
        "trailing": bool(worker_status.mirrored) and mirrored_age_ms > TRAILING_AFTER_MS,
        "shards": {
            "owned": len(worker_status.owned),
            "present": len(views),
            "total": worker_status.shard_count,
        },
    }


def status(worker_status: WorkerStatus, views: Views) -> Json:
    shards = [view.estimates for view in views.values()]
    read, watch = worker_status.input_settings, shards[0].watch_settings if shards else None
    observations, last_ms = None, NEVER_MS
    for estimates in shards:
        if estimates.names and estimates.names[0] == ALL.decode():
            observations = int(estimates.totals[0].sum())
            last_ms = int(estimates.last_observation_ms[0])
    return {
        "time": rfc3339(time.time_ns() // 1_000_000),
        "group": worker_status.group,
        "topic": worker_status.topic,
        "problems": health.unready(worker_status),
        **coverage(worker_status, views),
        "streams": sum(len(estimates.totals) for estimates in shards),
        "observations": observations,
        "last_observation": rfc3339(last_ms),
        "windows": _window_names(views),
        "groupings": grouping_names(read),
        "scope": scope(read),
        "method": method(read, watch),
        "worker": {
            "records": worker_status.records,
            "lag_records": sum(worker_status.count.lag_records.values()),
            "rejected": dict(worker_status.rejected),
            "skipped": dict(worker_status.skipped),
        },
    }


def incidents(worker_status: WorkerStatus, given: Parameters) -> Json:
    """Every worker has the whole group's, so this needs no shards."""
    allow_only(given, "only", "first", "offset", "limit")
    known, page = worker_status.incidents, page_of(given)
    only_open = one_or_none(given, "only", ["open"])
    first = [each for each in known if each.id == given.get("first")]
    listed = first + [
        each for each in known if each not in first and (each.is_open or not only_open)
    ]
    return {
        "total": len(known),
        "open": sum(each.is_open for each in known),
        "matched": len(listed),
        **_paging(page, len(listed)),
        "incidents": [worded_incident(each, worker_status.group) for each in listed[page]],
        "complete": worker_status.knows_incidents,
    }


def alerts(index: StreamIndex, views: Views, given: Parameters) -> Json:
    allow_only(given, "stream", "offset", "limit")
    known: list[Alert] = [alert for view in views.values() for alert in reversed(view.alerts)]
    if "stream" in given:
        known = [alert for alert in known if alert.stream == given["stream"]]
        found = index.find(given["stream"])
        learning = views[found[0]].estimates.noise.learning[found[1]] if found else 0
    else:
        learning = sum(view.estimates.noise.learning.sum() for view in views.values())
    page = page_of(given)
    newest = heapq.nlargest(page.stop, known, key=lambda alert: alert.time_ms)[page]
    return {
        "total": len(known),
        "learning": int(learning),
        **_paging(page, len(known)),
        "alerts": [worded_alert(alert) for alert in newest],
    }


def streams(index: StreamIndex, views: Views, given: Parameters) -> Json:
    allow_only(given, "q", "grouping", "only", "sort", "order", "window", "offset", "limit")
    sort = one_of(given, "sort", SORTS)
    direction = one_of(given, "order", SORTS[sort])
    window = _window(views, given)
    page = page_of(given)
    grouping = one_or_none(given, "grouping", index.groupings)
    firing = index.column(views, is_firing) if views else np.empty(0, np.bool_)
    places = index.search(given.get("q", ""))
    if one_or_none(given, "only", ["firing"]):
        places = places[firing[places]]
    groupings = _groupings(index, views, places)
    if grouping is not None:
        places = places[index.grouping_places[places] == index.groupings.index(grouping)]
    answer = {
        "total": len(index.rows),
        "firing": int(firing.sum()),
        "matched": len(places),
        **_paging(page, len(places)),
        "window": window,
        "grouping": grouping,
        "groupings": groupings,
    }
    if not len(places):
        return answer | {"streams": []}
    # A stream's place in the index is its rank by name.
    keys = places
    if sort != "name":
        keys = index.column(views, partial(sort_keys, sort=sort, window=window))[places]
    places = places[first_in_order(keys, direction, page.stop)[page]]
    by_place: dict[int, Json] = {}
    for number, view in views.items():
        if len(in_shard := places[index.shards[places] == number]):
            rows = index.rows[in_shard]
            summaries = _summaries(view, rows, _history(view, window, rows))
            by_place.update(zip(in_shard.tolist(), summaries, strict=True))
    return answer | {"streams": [by_place[place] for place in places.tolist()]}


def stream(index: StreamIndex, views: Views, given: Parameters) -> Json:
    allow_only(given, "name", "window", *Questions._fields)
    name, questions = given.get("name", ALL.decode()), questions_of(given)
    window_name = _window(views, given)
    if (found := index.find(name)) is None:
        raise Refusal("this worker knows no such stream", HTTPStatus.NOT_FOUND)
    shard, row = found
    view = views[shard]
    # Where its shard lacks the window, the answer is for the first, and names it.
    window = window_index(view.estimates, window_name) or 0
    rows = np.array([row])
    history = view.history(window, rows)
    [summary] = _summaries(view, rows, history)
    periods = joined(history.edges_ms, history.counts[0], CHART_PERIODS)
    history = History(periods.edges_ms, periods.counts[None])
    own_alerts = [alert for alert in view.alerts if alert.stream == name]
    [detail] = stream_details(view.estimates, rows, window, history, [own_alerts], questions)
    if curve := detail["likelihood"]:
        thetas, firsts = np.unique(curve["theta"], return_index=True)
        curve |= {"theta": thetas.tolist(), "relative": [curve["relative"][at] for at in firsts]}
    return summary | detail


FROM_SHARDS = {"streams": streams, "stream": stream, "alerts": alerts}
ENDPOINTS = (*FROM_SHARDS, "incidents")


def _summaries(view: ShardView, rows: Ints, history: History) -> list[Json]:
    trends = [joined(history.edges_ms, own, TREND_PERIODS) for own in history.counts]
    return stream_summaries(view.estimates, rows, trends, by_row=False)


def _groupings(index: StreamIndex, views: Views, places: Ints) -> list[Json]:
    """Each grouping, with how many of the streams at `places` it has."""
    counts = np.bincount(index.grouping_places[places] + 1, minlength=len(index.groupings) + 1)
    partial = {
        name
        for view in views.values()
        for name, missed_ms in view.estimates.each.items()
        if missed_ms != NEVER_MS
    }
    return [
        {"name": name, "matched": count, "partial": name in partial}
        for name, count in zip(index.groupings, counts[1:].tolist(), strict=True)
    ]


def _paging(page: slice, total: int) -> Json:
    return {"offset": page.start, "next_offset": page.stop if page.stop < total else None}


def _window_names(views: Views) -> list[str]:
    return list({window.name: None for view in views.values() for window in view.estimates.windows})


def _window(views: Views, given: Parameters) -> str | None:
    names = _window_names(views)
    return one_of(given, "window", names) if names else None


def _history(view: ShardView, window: str | None, rows: Ints) -> History:
    if (index := window_index(view.estimates, window)) is None:
        return History(np.empty(0, np.int64), np.empty((len(rows), 0, 2), np.int64))
    return view.history(index, rows)
