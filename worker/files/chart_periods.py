"""The periods that a report's charts divide a whole file into: the same for every stream."""

from collections.abc import Callable, Iterable

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.time.durations import YEAR_MS
from worker.engine.calendar import Calendar
from worker.engine.estimates import Estimates, History
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows, pick
from worker.kernels.arrays import Ints
from worker.output.chart_data import FEWEST_PERIODS, RARE_PER_PERIOD, ChartPeriods

# The most that a report holds, even where --every asks for more. A cell is one stream's period.
MAX_PERIODS, MAX_CELLS = 20_000, 4_000_000
# What it aims for without --every.
_CHOSEN_PERIODS, _CHOSEN_CELLS = 400, 1_000_000
# Periods are long enough to show θ in a stream that is one of this many equal ones.
_STREAMS_SERVED = 4
_LENGTHS = "100ms 500ms 1s 5s 15s 1m 5m 15m 1h 3h 6h 1d 1w 1mo 3mo 1y 5y 20y 100y 1000y"
_PERIODS_OF_ROWS = 200
# So that a period's θ says something, unless that would leave fewer than ten.
_FEWEST_ROWS = 25
# Times are strays beyond a gap this many times as long as the rest of the data.
_STRAY_GAP = 3
_GAPS_A_SLICE = 16
# The columns of a run of ticks.
_FIRST_MS, _LAST_MS, _OBSERVATIONS, _TICKS = range(4)

# Gives the file's tallies afresh, in time order. Stream 0 is `all`.
Slices = Callable[[], Iterable[Rows]]


def periods_of_rows(
    slices: Slices, places: Ints, estimates: Estimates, step_rows: int
) -> ChartPeriods:
    """`places` has the row of `estimates` for each stream of the slices, or -1."""
    row_count = estimates.time_ms
    if row_count < 1:
        return _no_periods(estimates)
    most = min(_PERIODS_OF_ROWS, _most_periods(estimates, _CHOSEN_CELLS))
    period_rows = max(row_count // most, min(row_count // FEWEST_PERIODS, _FEWEST_ROWS))
    period_rows = max(period_rows // step_rows, 1) * step_rows
    edges = np.append(np.arange(1, row_count + 1, period_rows), row_count + 1)
    history = _history(slices, places, estimates, edges)
    return ChartPeriods(history, (1, row_count), (1, row_count + 1), period_rows)


def periods_of_time(
    slices: Slices,
    places: Ints,
    estimates: Estimates,
    input_settings: InputSettings,
    every: Calendar | None,
) -> ChartPeriods:
    """Those of --every, unless they are too many. `places` is as for `periods_of_rows`."""
    if not len(runs := _runs(slices)):
        return _no_periods(estimates)
    bulk = _without_strays(runs)
    first_ms, last_ms = int(bulk[0, _FIRST_MS]), int(bulk[-1, _LAST_MS])
    calendars = [Calendar.of(length, input_settings) for length in _LENGTHS.split()]
    if every is None:
        shortest_ms = (last_ms - first_ms) / _period_count(estimates, int(bulk[:, _TICKS].sum()))
        calendars = [each for each in calendars if each.length_ms >= shortest_ms] or calendars[-1:]
    else:
        calendars = [every, *(each for each in calendars if each.length_ms > every.length_ms)]
    most = min(MAX_PERIODS, max(_most_periods(estimates, MAX_CELLS), 2 * FEWEST_PERIODS))
    tries = ((each, _edges_ms(slices, each, most)) for each in calendars)
    calendar, edges_ms = next((each, edges) for each, edges in tries if edges is not None)
    return ChartPeriods(
        _history(slices, places, estimates, edges_ms),
        covered_ms=(int(runs[0, _FIRST_MS]), int(runs[-1, _LAST_MS])),
        view_ms=(calendar.around(first_ms)[0], calendar.around(last_ms)[1]),
        length_ms=calendar.length_ms,
        months=calendar.months,
        is_lengthened=every not in (None, calendar),
    )


def _no_periods(estimates: Estimates) -> ChartPeriods:
    counts = np.zeros((len(estimates.names), 0, 2), np.int64)
    return ChartPeriods(History(np.empty(0, np.int64), counts), None, None, 0)


def _most_periods(estimates: Estimates, cells: int) -> int:
    return max(cells // len(estimates.names), FEWEST_PERIODS)


def _period_count(estimates: Estimates, tick_count: int) -> int:
    """How many periods show θ, and not just noise."""
    streams = min(len(estimates.names), _STREAMS_SERVED)
    by_evidence = int(estimates.totals[0].min()) // (RARE_PER_PERIOD * streams)
    return min(
        # Lengths go up in large steps, and the one that fits may give a seventh of the count.
        max(by_evidence, 4 * FEWEST_PERIODS),
        # Periods shorter than the data's own spacing would be mostly empty.
        2 * tick_count,
        _most_periods(estimates, _CHOSEN_CELLS),
        _CHOSEN_PERIODS,
    )


def _ticks(slices: Slices) -> Iterable[Rows]:
    """Those of `all` that have observations."""
    for rows in slices():
        if len(ticks := pick(rows, (rows[:, STREAM] == 0) & (rows[:, N1] + rows[:, N0] > 0))):
            yield ticks


def _runs(slices: Slices) -> Ints:
    """The ticks of `all`, summed up between their longest gaps, so that little is held."""
    runs = [np.empty((0, 4), np.int64)]
    for ticks in _ticks(slices):
        times_ms = ticks[:, TIME_MS]
        starts = np.append(0, np.sort(np.argsort(np.diff(times_ms))[-_GAPS_A_SLICE:]) + 1)
        ends = np.append(starts[1:], len(ticks))
        sizes = np.add.reduceat(ticks[:, N1] + ticks[:, N0], starts)
        runs.append(np.column_stack([times_ms[starts], times_ms[ends - 1], sizes, ends - starts]))
    return np.concatenate(runs)


def _without_strays(runs: Ints) -> Ints:
    """From the middle three fifths of the observations outwards, as far as no gap is too long."""
    so_far = runs[:, _OBSERVATIONS].cumsum()
    first = min(int(so_far.searchsorted(0.2 * so_far[-1], "right")), len(runs) - 1)
    last = max(int(so_far.searchsorted(0.8 * so_far[-1])), first)
    gaps_ms = runs[1:, _FIRST_MS] - runs[:-1, _LAST_MS]
    while True:
        longest_ms = _STRAY_GAP * (runs[last, _LAST_MS] - runs[first, _FIRST_MS]) or YEAR_MS
        if first > 0 and gaps_ms[first - 1] <= longest_ms:
            first -= 1
        elif last < len(gaps_ms) and gaps_ms[last] <= longest_ms:
            last += 1
        else:
            return runs[first : last + 1]


def _edges_ms(slices: Slices, calendar: Calendar, most: int) -> Ints | None:
    """Of the periods that have data, so a gap is one period. None if they are more than `most`."""
    edges_ms = np.empty(0, np.int64)
    for ticks in _ticks(slices):
        edges_ms = np.unique(np.concatenate([edges_ms, *calendar.edges_ms(ticks[:, TIME_MS])]))
        if len(edges_ms) - 1 > most:
            return None
    return edges_ms


def _history(slices: Slices, places: Ints, estimates: Estimates, edges_ms: Ints) -> History:
    counts = np.zeros((len(estimates.names), len(edges_ms) - 1, 2), np.int64)
    for rows in slices():
        rows = pick(rows, (places[rows[:, STREAM]] >= 0) & (rows[:, TIME_MS] < edges_ms[-1]))
        periods = edges_ms.searchsorted(rows[:, TIME_MS], "right") - 1
        np.add.at(counts, (places[rows[:, STREAM]], periods), rows[:, N1 : N0 + 1])
    return History(edges_ms, counts)
