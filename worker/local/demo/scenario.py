"""The demo's feed: test results from six regions, where outbreaks come and go."""

import itertools
import threading
from collections.abc import Iterator

from worker.config.input_settings import InputSettings
from worker.config.time.durations import HOUR_MS, MINUTE_MS
from worker.config.watch_settings import WatchSettings, Window
from worker.local.demo import simulation

TOPIC = "observations"
INPUT_SETTINGS = InputSettings(by=("region",))
WATCH_SETTINGS = WatchSettings(windows=(Window("2m", 2 * MINUTE_MS), Window("1h", HOUR_MS)))
OBSERVATIONS_PER_S = 3000
FIRST_SHIFT_S, SHIFT_EVERY_S, OVERLAP_S = 10, 25, 10
# Each region's usual θ, and the one that it shifts to and later back from.
REGIONS = {
    "north": (0.05, 0.15),
    "coast": (0.2, 0.12),
    "east": (0.01, 0.03),
    "south": (0.08, 0.12),
    "valley": (0.35, 0.25),
    "west": (0.03, 0.06),
}


def feed(stop: threading.Event, seconds: int | None) -> Iterator[list[bytes]]:
    """JSON records as they fall due, until `stop` is set or `seconds` of them are made."""
    values = simulation.values("region", list(REGIONS))
    usual = [thetas[0] for thetas in REGIONS.values()]
    chunks = simulation.paced(
        seconds and seconds * OBSERVATIONS_PER_S, OBSERVATIONS_PER_S, stop.wait
    )
    for codes in simulation.draw(usual, _changes(), chunks, seed=1):
        yield [values[code] for code in codes.tolist()]


def _changes() -> Iterator[simulation.Change]:
    """Each outbreak ends a little after the next has begun."""
    thetas = list(REGIONS.values())
    for number in itertools.count():
        region, earlier = number % len(thetas), (number - 1) % len(thetas)
        at_s = FIRST_SHIFT_S + number * SHIFT_EVERY_S
        yield simulation.Change(at_s * OBSERVATIONS_PER_S, region, thetas[region][1])
        if number:
            end = (at_s + OVERLAP_S) * OBSERVATIONS_PER_S
            yield simulation.Change(end, earlier, thetas[earlier][0])
