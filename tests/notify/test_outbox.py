from hypothesis import given
from hypothesis import strategies as st

from tests.notify.incidents import incident
from worker.config.time.durations import DAY_MS, HOUR_MS
from worker.notify.outbox import Entry, Outbox, Progress

NOW_MS = 100 * DAY_MS


def log(*records, written_ms=NOW_MS + 1, first=0):
    """Each is "ID STATE [down] [historic]". Offsets leave room for transactions' markers."""
    entries = []
    for number, record in enumerate(records, first):
        id, state, *flags = record.split()
        direction = "down" if "down" in flags else "up"
        made = incident(id, state, direction=direction, historic="historic" in flags)
        entries.append(Entry(2 * number, written_ms, made))
    return entries


def drained(outbox, most=None):
    sent = []
    while outbox.pending and len(sent) != most:
        sent.append(f"{outbox.pending[0].incident.id} {outbox.pending[0].incident.state}")
        outbox.mark_sent()
    return sent


def test_a_new_receiver_hears_only_of_what_is_still_open():
    past = log("a open", "b open", "a resolved", "b updated", "c open", written_ms=NOW_MS - 1)
    outbox = Outbox(None, past + log("d open", "d settled", "b resolved", first=5), "both", NOW_MS)
    assert drained(outbox) == ["b updated", "c open", "d open", "d settled", "b resolved"]
    assert list(outbox.open) == ["c"]


def test_a_historic_incident_is_sent_only_if_it_goes_on():
    records = "a open historic", "b open historic", "a resolved historic", "b updated", "b resolved"
    assert drained(Outbox(None, log(*records), "both", NOW_MS)) == ["b updated", "b resolved"]


def test_a_direction_that_is_not_wanted_neither_opens_nor_ends():
    records = log("a open", "b open down", "a resolved", "b resolved down")
    assert drained(Outbox(None, records, "down", NOW_MS)) == ["b open", "b resolved"]


def test_what_was_announced_is_ended_after_the_directions_narrow():
    records = log("a open down", "b open down", "a resolved down", "b resolved down")
    before = Outbox(None, records[:1], "both", NOW_MS)
    assert drained(before) == ["a open"]
    narrowed = Outbox(before.progress(NOW_MS), records[:2], "up", NOW_MS)
    assert drained(Outbox(narrowed.progress(NOW_MS), records, "up", NOW_MS)) == ["a resolved"]


def test_what_is_owed_outlasts_a_long_stop_of_all_workers():
    records = log("a open", "a resolved", written_ms=NOW_MS + 30_000)
    outbox = Outbox(Progress(0, NOW_MS), records, "both", NOW_MS + DAY_MS)
    assert drained(outbox) == ["a open", "a resolved"]


def test_a_receiver_that_is_put_back_gets_its_resolutions_and_not_the_rest_of_what_it_missed():
    missed = log("b open", "a resolved", "b resolved", first=1, written_ms=NOW_MS + HOUR_MS)
    outbox = Outbox(Progress(1, NOW_MS), log("a open") + missed, "both", NOW_MS + DAY_MS)
    assert drained(outbox) == ["a resolved"]


@given(st.data())
def test_a_takeover_at_any_point_changes_nothing_that_is_sent(data):
    lives = {
        id: ["open historic"] * data.draw(st.integers(0, 1))
        + ["updated"] * data.draw(st.integers(1, 2))
        + ["resolved"] * data.draw(st.integers(0, 1))
        for id in ("a", "b", "c")
    }
    turns = data.draw(st.permutations([id for id, life in lives.items() for _ in life]))
    records = [f"{id} {lives[id].pop(0)}" + " down" * (id == "c") for id in turns]
    known = data.draw(st.integers(0, len(records)))
    entries = log(*records[:known], written_ms=NOW_MS - 1) + log(*records[known:], first=known)
    directions = data.draw(st.sampled_from(["both", "up"]))
    undisturbed = Outbox(None, entries, directions, NOW_MS)
    expected, sent, progress = drained(undisturbed), [], None
    for started_ms in range(NOW_MS, NOW_MS + 3):
        known = data.draw(st.integers(known, len(records)))
        outbox = Outbox(progress, entries[:known], directions, started_ms)
        sent += drained(outbox, data.draw(st.integers(0, 2)))
        progress = outbox.progress(started_ms)
    last = Outbox(progress, entries, directions, NOW_MS + DAY_MS)
    assert (sent + drained(last), last.open) == (expected, undisturbed.open)
