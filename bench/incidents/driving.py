"""Runs tallies through the engine, as the analysis of a file does."""

from collections.abc import Iterable

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert
from worker.engine.incidents.inquiry import Inquiry
from worker.engine.incidents.records import Incident
from worker.engine.streams import Streams
from worker.engine.tallies import TIME_MS, Tallies


def run(
    slices: Iterable[Tallies], settings: WatchSettings | None = None
) -> tuple[list[Alert], list[Incident]]:
    """`slices` are in order of time. Gives the alerts, and every record of every incident."""
    settings = settings or WatchSettings(windows=())
    inquiry, alerts = Inquiry(settings), []
    streams = Streams(settings, witness=inquiry.witness)
    for tallies in slices:
        alerts += streams.advance(tallies, int(tallies.rows[:, TIME_MS].max()))
        inquiry.follow(streams)
    return alerts, inquiry.finish(streams)
