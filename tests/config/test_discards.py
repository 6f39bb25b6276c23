import pytest

from worker.config.discards import keeping_history, parse_discard
from worker.config.options import read_settings
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError


def settings(line):
    given = {}
    for word in line.split():
        name, value = word.split("=")
        given.setdefault(name, []).append(value)
    return read_settings(WatchSettings, given)


@pytest.mark.parametrize(
    ("stored", "given", "discards", "expected"),
    [
        ("window=30d above=0.2", "", "", "window=30d above=0.2"),
        ("window=30d above=0.2", "window=5m", "", "window=30d window=5m above=0.2"),
        ("window=30d above=0.2", "window=5m above=0.3", "", "window=5m window=30d above=0.3"),
        ("window=30d above=0.2", "", "above", "window=30d"),
        ("window=1d window=7d", "window=24h", "window=1w", "window=24h"),
        ("window=30d", "", "window=30d", ""),
        ("below=0.1", "above=0.5", "", "above=0.5 below=0.1"),
        ("forget-after=1mo", "forget-after=1m", "", "forget-after=1mo"),
        ("", "forget-after=1m", "forget-after=1mo", ""),
        ("", "forget-after=1m", "forget-after=60s", "forget-after=1m"),
        ("forget-after=1m", "", "", ""),
        ("max-streams=900000", "", "", "max-streams=900000"),
        ("max-streams=900000", "", "max-streams=200000", ""),
        ("confidence=0.9 grace=1h", "", "", ""),
    ],
)
def test_history_is_kept_unless_it_is_named(stored, given, discards, expected):
    named = set(map(parse_discard, discards.split()))
    chosen, kept = keeping_history(settings(stored), settings(given), named)
    assert chosen == settings(expected)
    # The advice, followed, gives just the options asked for, and a restart changes nothing more.
    assert keeping_history(settings(stored), settings(given), named | {*kept.values()}) == (
        settings(given),
        {},
    )
    assert keeping_history(chosen, settings(given), named)[0] == chosen


def test_thresholds_that_would_cross_are_refused():
    with pytest.raises(UsageError, match="--discard below"):
        keeping_history(settings("below=0.5"), settings("above=0.2"), ())
