"""What a start does to a group's stored history: nothing, unless `--discard` names it.

Options that would lose history are set aside, not refused, since during a rolling deploy a shard
passes back and forth between workers with the old options and workers with the new.
"""

from collections.abc import Collection
from math import inf

from msgspec import structs

from worker.config.input_settings import InputSettings, parse_groupings
from worker.config.options import parse_whole_number
from worker.config.time.durations import format_length, parse_length_ms
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError


def parse_discard(text: str) -> str:
    """In one spelling, so that `window=24h` names the window `1d`."""
    kind, equals, value = (part.strip() for part in text.partition("="))
    if kind in ("above", "below", "every") and not equals:
        return kind
    if kind in ("window", "forget-after") and equals:
        return f"{kind}={format_length(parse_length_ms(value))}"
    if kind == "max-streams" and equals:
        return f"{kind}={parse_whole_number(value)}"
    if kind == "each" and value:
        return _discard_of(parse_groupings(value)[0])
    raise UsageError(
        f"{text!r} is none of window=LENGTH, above, below, every, each=FIELD, "
        "forget-after=LENGTH and max-streams=N"
    )


def keeping_groupings(
    stored: InputSettings, given: InputSettings, discards: Collection[str]
) -> tuple[InputSettings, dict[str, str]]:
    """As `keeping_history`, for --each. A pair keeps the order that its streams are named in."""
    asked = {frozenset(fields) for fields in given.groupings}
    each = [f for f in stored.each if frozenset(f) in asked or _discard_of(f) not in discards]
    kept = {f"--each {'+'.join(f)}": _discard_of(f) for f in each if frozenset(f) not in asked}
    known = {frozenset(fields) for fields in each}
    each += [fields for fields in given.each if frozenset(fields) not in known]
    return structs.replace(given, each=tuple(each)), kept


def _discard_of(fields: tuple[str, ...]) -> str:
    return f"each={'+'.join(sorted(fields))}"


def keeping_history(
    stored: WatchSettings, given: WatchSettings, discards: Collection[str]
) -> tuple[WatchSettings, dict[str, str]]:
    """The settings to go on with, and the stored options kept, each with what would discard it."""
    kept: dict[str, str] = {}

    def keeps(option: str, discard: str) -> bool:
        if discard not in discards:
            kept[option] = discard
        return discard not in discards

    limits = {"above": given.above, "below": given.below}
    for side, limit in (("above", stored.above), ("below", stored.below)):
        if limits[side] is None and limit is not None and keeps(f"--{side} {limit:g}", side):
            limits[side] = limit
    keeps_a_threshold = bool(kept)
    if (limits["below"] or 0) >= (limits["above"] or 1):
        [(option, discard)] = kept.items()
        raise UsageError(
            f"the group has {option}, which leaves no room for the threshold given: "
            f"give both, or --discard {discard}"
        )

    given_lengths_ms = {window.length_ms for window in given.windows}
    stored_windows = [
        window
        for window in stored.windows
        if window.length_ms in given_lengths_ms
        or keeps(f"--window {window.name}", f"window={format_length(window.length_ms)}")
    ]
    windows = [window for window in given.windows if not (window.is_default and stored_windows)]
    asked_lengths_ms = {window.length_ms for window in windows}
    windows += [window for window in stored_windows if window.length_ms not in asked_lengths_ms]
    if keeps_a_threshold and stored_windows and given.above is None and given.below is None:
        # Thresholds judge the first window, and must go on judging the same one.
        windows.sort(key=lambda window: window.length_ms != stored_windows[0].length_ms)

    forget_after_ms, max_streams = given.forget_after_ms, given.max_streams
    if forget_after_ms is not None and forget_after_ms < (stored.forget_after_ms or inf):
        length = format_length(stored.forget_after_ms) if stored.forget_after_ms else "unset"
        if keeps(f"--forget-after {length}", f"forget-after={format_length(forget_after_ms)}"):
            forget_after_ms = stored.forget_after_ms
    if max_streams < stored.max_streams and keeps(
        f"--max-streams {stored.max_streams}", f"max-streams={max_streams}"
    ):
        max_streams = stored.max_streams

    every = given.every
    if every is None and stored.every is not None and keeps(f"--every {stored.every}", "every"):
        every = stored.every

    settings = structs.replace(
        given,
        every=every,
        windows=tuple(windows),
        forget_after_ms=forget_after_ms,
        max_streams=max_streams,
        **limits,
    )
    return settings, kept
