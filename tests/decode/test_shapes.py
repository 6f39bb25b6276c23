from worker.decode.field_reader import FieldReader
from worker.decode.wanted import Wanted
from worker.kernels.texts import Texts


def test_values_of_any_size_or_kind_leave_a_record_on_the_quick_way():
    others = [b"1.5", b"1.55", b"7", b"-2e3", b'"ab"', b'"abc"', b'"a\\n"', b"null", b"true"] * 9
    values = [b'{"a": %s, "b": %d}' % (other, i) for i, other in enumerate(others)]
    reader = FieldReader(Wanted(("b",)))
    found = reader.read(Texts.of([*values, b" " * 64])).columns["b"].to_list()
    assert found[:-1] == [b"%d" % i for i in range(len(values))]
    assert reader.json.quick_records == len(values) - 1
