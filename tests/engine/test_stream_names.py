from hypothesis import given, settings
from hypothesis import strategies as st

from worker.engine.stream_names import labels_of, stream_name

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
