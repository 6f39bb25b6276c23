import numpy as np
import pytest

from worker.config.input_settings import InputSettings
from worker.count.reasons import Reason
from worker.count.versions.ranks import Ranks
from worker.kernels.texts import Texts


def read(texts, **settings):
    faults = np.zeros(len(texts), np.uint8)
    ranks = Ranks(InputSettings(**settings)).read(Texts.of(texts), faults)
    return ranks.tolist(), faults.tolist()


@pytest.mark.parametrize(
    "rising",
    [
        "-1 0 0.5 2 9 9.25 1e1 11 1700000000 1700000000.001 4294967296 4294967297 "
        "1700000000000000000 1700000000000000001",
        "2026-03-09 2026-03-10 2026-03-10T08:00:00+02:00 2026-03-10T07:00:00Z "
        "2026-03-10T07:00:00.000001Z 2026-03-10T07:00:00.0011Z 2026/4/1 2026-W20",
    ],
)
def test_ranks_are_in_the_order_of_their_numbers_or_times(rising):
    ranks, faults = read(rising.encode().split())
    assert not any(faults) and ranks == sorted(set(ranks))


def test_the_time_format_serves_where_a_text_is_no_plain_time():
    texts = [b"30/01/2026", b"2026-01-31", b"01/02/2026"]
    ranks, faults = read(texts, time="at", time_format="%d/%m/%Y")
    assert not any(faults) and ranks == sorted(set(ranks))


def test_what_has_no_order_is_a_fault():
    _, faults = read([None, b"", b"final", b"01/02/2026", b"9" * 19, b"9" * 400])
    assert faults == [Reason.MISSING_VERSION] * 2 + [Reason.UNREADABLE_VERSION] * 4
