import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.kernels import texts as module
from worker.kernels.texts import MISSING, Texts, TextTable

# Few letters, so that texts repeat, and differ only in length or far from their ends.
TEXTS = st.lists(st.none() | st.text("\0a", max_size=40).map(str.encode), max_size=40)


@settings(derandomize=True, deadline=None)
@given(st.lists(TEXTS, max_size=4), st.none() | st.integers(0, 20))
def test_ids_are_those_of_a_dict_in_order_of_first_appearance(calls, limit):
    table, known = TextTable(), {}
    for texts in calls:
        for text in texts:
            if limit is None or len(known) < limit:
                known.setdefault(text, len(known))
        assert table.intern(Texts.of(texts), limit).tolist() == [known.get(t, -1) for t in texts]
    assert table.texts().to_list() == [text or b"" for text in known]


def test_ids_survive_growth():
    texts = [b"%d" % i * (1 + i % 7) + b"." for i in range(100_000)]
    distinct = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    table = TextTable()
    for _ in range(2):
        assert table.intern(Texts.of(texts)).tolist() == [distinct[text] for text in texts]
    assert table.texts().to_list() == list(distinct)


def test_long_texts_with_the_same_hash_stay_apart():
    table = TextTable()
    table._seed = 0

    def mixed(word):
        word = word * 0x2545F4914F6CDD1D % 2**64
        return word ^ word >> 32

    twins = [np.array([word, mixed(word), 7], "<u8").tobytes() for word in (1, 2)]
    assert table.intern(Texts.of(twins * 2)).tolist() == [0, 1, 0, 1]
    first, second = table._slots[table._slots[:, 2] != 0, :2].tolist()
    assert first == second


def test_packing_keeps_only_the_spans_taken():
    packed = Texts.of([b"ab", None, b"c" * 40, b""]).take(np.array([2, 1, 0, 0])).packed()
    assert packed.data.tobytes() == b"c" * 40 + b"abab"
    assert packed.lengths.tolist() == [40, MISSING, 2, 2]
    assert [packed.at(i) for i in range(packed.size)] == [b"c" * 40, b"", b"ab", b"ab"]


def test_every_kind_of_buffer_shares_one_compiled_kernel():
    texts = Texts.of([b"a", b"b", b"c"])
    for kind in (texts, texts.packed(), texts.take(slice(None, None, 2))):
        TextTable().intern(kind)
    assert len(module._intern.signatures) == 1
