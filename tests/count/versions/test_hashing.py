import numpy as np
import pytest

from worker.count.reasons import Reason
from worker.count.versions.hashing import hash_into, hashes_of
from worker.kernels.texts import Texts

# From the mmh3 package, which wraps the reference code: mmh3.hash64(text).
REFERENCE = {
    b"7": (-2540966642987085542, 6062265971272383963),
    b"S-1024": (7398323398020612454, 6469289963202378328),
    b"specimen": (3027992739092569830, -2895714486157274397),
    b"specimen-12345": (-7612864727080781497, -137165717180319358),
    b"sixteen-bytes-id": (5363214024144134346, 7105703215975137622),
    b"0b7e6a52-4c1d-4f0e-9a39-5d2c8e1f7a64": (-1230661190749414347, -4643936463489276101),
}


def hashed(*fields):
    hashes, faults = np.zeros((1, 2), np.int64), np.zeros(1, np.uint8)
    for field in fields:
        hash_into(hashes, Texts.of([field]), faults, is_whole_id=len(fields) == 1)
    return Reason(faults[0]) or tuple(hashes[0].tolist())


def test_it_is_murmur3_wherever_the_text_lies():
    assert hashes_of(Texts.of(REFERENCE)).tolist() == [list(each) for each in REFERENCE.values()]
    assert [hashed(text) for text in REFERENCE] == list(REFERENCE.values())


def test_padding_is_no_part_of_a_text_but_is_of_a_binary_id():
    assert hashed(b" S1  ") == hashed(b"S1") != hashed(b"s1")
    assert hashed(b"\0\0\x01 ") != hashed(b"\0\0\x01")


def test_fields_do_not_run_together():
    ids = (b"ab", b"c"), (b"a", b"bc"), (b"c", b"ab"), (b"abc",), (b"NA", b"1")
    assert len({hashed(*fields) for fields in ids} - set(Reason)) == len(ids)


@pytest.mark.parametrize("text", [None, b"", b"  ", b"null", b"NULL", b"NA", b"#N/A", b"\\N"])
def test_what_stands_for_nothing_is_no_id(text):
    assert hashed(text) is Reason.MISSING_ID


def test_an_id_that_a_spreadsheet_has_rounded_is_refused():
    assert {hashed(each) for each in (b"1.23457E+11", b"1,2e+15", b"1E+12")} == {Reason.ROUNDED_ID}
    assert not {hashed(each) for each in (b"CASE+12", b"1e5", b"-\0\0\0")} & set(Reason)
