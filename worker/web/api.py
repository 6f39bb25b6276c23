"""The JSON API's answers, from the shards that this worker owns or follows. See docs/http.md."""

import heapq
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.config.durations import HOUR_MS
from worker.engine.estimates import Alert, Estimates
from worker.engine.tallies import ALL, NEVER_MS
from worker.kernels.arrays import Ints
from worker.model import estimate
from worker.output.chart_data import Questions, close_up, sketches
from worker.output.results import Json, alert_object, rfc3339
from worker.shards.worker_status import ShardView, WorkerStatus
from worker.web import health
from worker.web.catalog import Catalog
from worker.web.replies import Refusal

MAX_LIMIT = 500
MAX_NUMBER = 10**9
TRAILING_AFTER_MS = 15_000

Parameters = Mapping[str, str]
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
        "worker": {
            "records": worker_status.records,
            "lag_records": sum(worker_status.count.lag_records.values()),
            "rejected": dict(worker_status.rejected),
            "skipped": dict(worker_status.skipped),
        },
    }


def alerts(_: Catalog, views: Views, given: Parameters) -> Json:
    only(given, "stream", "offset", "limit")
    known: list[Alert] = [alert for view in views.values() for alert in reversed(view.alerts)]
    if "stream" in given:
        known = [alert for alert in known if alert.stream == given["stream"]]
    page, paging = _page(given, len(known))
    newest = heapq.nlargest(page.stop, known, key=lambda alert: alert.time_ms)[page]
    return {"total": len(known), **paging, "alerts": [alert_object(alert) for alert in newest]}


def streams(catalog: Catalog, views: Views, given: Parameters) -> Json:
    only(given, "q", "sort", "order", "window", "offset", "limit")
    sort = _choice(given, "sort", ["shift", "name", "theta", "n"])
    order = _choice(given, "order", ["asc", "desc"] if sort == "name" else ["desc", "asc"])
    window, window_name = _window(views, given)
    places = catalog.search(given.get("q", ""))
    page, paging = _page(given, len(places))
    answer = {"total": len(catalog.rows), "matched": len(places), **paging, "window": window_name}
    if not len(places):
        return answer | {"streams": []}
    keys = places
    if sort != "name":
        keys = catalog.column(views, partial(_SORT_KEYS[sort], window=window))[places]
    places = places[_smallest(keys if order == "asc" else -keys, page.stop)[page]]
    objects: dict[int, Json] = {}
    for number, view in views.items():
        if len(own := places[catalog.shards[places] == number]):
            rows = catalog.rows[own]
            drawn = sketches(view.estimates, rows, view.history(window, rows), by_row=False)
            objects.update(zip(own.tolist(), drawn, strict=True))
    return answer | {"streams": [objects[place] for place in places.tolist()]}


def stream(catalog: Catalog, views: Views, given: Parameters) -> Json:
    only(given, "name", "window", *Questions._fields)
    name, questions = given.get("name", ALL.decode()), _questions(given)
    window, _ = _window(views, given)
    if (found := catalog.find(name)) is None:
        raise Refusal("this worker knows no such stream", HTTPStatus.NOT_FOUND)
    view, row = views[found[0]], found[1]
    history = view.history(window, np.array([row]))
    own = [alert for alert in view.alerts if alert.stream == name]
    [sketch] = sketches(view.estimates, np.array([row]), history, by_row=False)
    return sketch | close_up(view.estimates, row, window, history, own, questions)


ENDPOINTS = {"streams": streams, "stream": stream, "alerts": alerts}


def _news_ms(estimates: Estimates, window: int) -> Ints:
    """The time of the last shift. A stream that is firing ranks as one that shifted an hour ago."""
    shift_ms: Ints = np.maximum(*estimates.last_shift_ms.T)
    firing = np.logical_or(*estimates.firing.T)
    return np.where(firing, np.maximum(shift_ms, estimates.time_ms - HOUR_MS), shift_ms)


_SORT_KEYS: dict[str, Callable[..., NDArray[Any]]] = {
    "shift": _news_ms,
    "theta": lambda estimates, window: estimate(*estimates.windows[window].counts.T),
    "n": lambda estimates, window: np.add(*estimates.windows[window].counts.T),
}


def _smallest(keys: NDArray[Any], count: int) -> Ints:
    """Indices of the `count` smallest keys, in order. Ties keep their order, and NaN comes last."""
    last = min(count, len(keys)) - 1
    candidates = np.flatnonzero(~(keys > np.partition(keys, last)[last]))
    return candidates[np.argsort(keys[candidates], kind="stable")[:count]]


def only(given: Parameters, *names: str) -> None:
    if unknown := sorted(given.keys() - set(names)):
        raise Refusal(f"{unknown[0]!r} is not a parameter here; there are {', '.join(names)}")


def _choice(given: Parameters, name: str, choices: Collection[str]) -> str:
    """The first choice is the default."""
    choice = given.get(name) or next(iter(choices))
    if choice not in choices:
        raise Refusal(f"{name} must be one of {', '.join(choices)}")
    return choice


def _number(given: Parameters, name: str, default: int, least: int, most: int = MAX_NUMBER) -> int:
    try:
        number = int(given.get(name) or default)
    except ValueError:
        number = least - 1
    if not least <= number <= most:
        raise Refusal(f"{name} must be a whole number from {least} to {most}")
    return number


def _page(given: Parameters, total: int) -> tuple[slice, Json]:
    offset, limit = _number(given, "offset", 0, 0), _number(given, "limit", 50, 1, MAX_LIMIT)
    end = offset + limit
    return slice(offset, end), {"offset": offset, "next_offset": end if end < total else None}


def _window(views: Views, given: Parameters) -> tuple[int, str | None]:
    if not views:
        return 0, None
    names = [window.name for window in next(iter(views.values())).estimates.windows]
    name = _choice(given, "window", names)
    return names.index(name), name


def _questions(given: Parameters) -> Questions:
    usual = Questions()
    data = given["data"].split(",") if given.get("data") else usual.data
    if not set(map(str, data)) <= {"0", "1"}:
        raise Refusal("data must be 0s and 1s with commas between them, such as 1,0,1")
    return Questions(
        _number(given, "among", usual.among, 1),
        _number(given, "cases", usual.cases, 1),
        tuple(map(int, data)),
    )
