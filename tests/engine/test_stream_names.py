from hypothesis import given, settings
from hypothesis import strategies as st

from worker.engine.stream_names import (
    grouping_name,
    groupings_of,
    is_overflow,
    labels_of,
    overflow_name,
    stream_name,
)
from worker.kernels.texts import Texts

TEXT = st.sampled_from(["null", '"null"', "all"]) | st.text('a,="\\\n\x85é ', max_size=5)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(TEXT, st.none() | TEXT, max_size=3))
def test_a_name_gives_back_its_labels(labels):
    name = stream_name(list(labels), list(labels.values()))
    assert name.isprintable()
    assert labels_of(name) == labels


def test_names_read_as_users_would_write_them():
    assert stream_name(["region", "@key"], ["north", None]) == "region=north,key=null"
    assert stream_name(["a", "b"], ["null", "x,y"]) == 'a="null",b="x,y"'
    assert labels_of("all") == labels_of("overflow") == {}


@given(
    st.lists(
        st.dictionaries(
            st.text('ab=,"\\+:', max_size=3), st.none() | st.text('ab=,"\\'), min_size=1
        )
    )
)
def test_a_streams_grouping_is_told_from_its_name(label_sets):
    names = [stream_name(list(labels), list(labels.values())) for labels in label_sets]
    expected = [grouping_name(list(labels)) for labels in label_sets]
    assert not any(map(is_overflow, names))
    overflows = [overflow_name(grouping) for grouping in expected]
    assert all(is_overflow(name) and labels_of(name) == {} for name in overflows)
    groupings, places = groupings_of(Texts.of(name.encode() for name in names + overflows))
    assert [groupings[place] for place in places] == expected + expected
