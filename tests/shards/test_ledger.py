import pytest
from msgspec import structs

from tests.shards.driving import IDENTITY
from worker.config.input_settings import InputSettings
from worker.errors import ThetaError
from worker.shards.ledger import Ledger, Span, Statement


def after(*spans, identity=IDENTITY, ledger=None):
    ledger = ledger or Ledger()
    for span in spans:
        ledger.enter(Statement(identity, 2, 0, spans=(Span(*span),)))
    return ledger


def test_a_group_starts_wherever_its_partitions_start():
    assert after((0, 50, 60), (1, 7, 9), (0, 60, 61)).next_offsets == {0: 61, 1: 9}


@pytest.mark.parametrize(("start", "fault"), [(9, "twice"), (11, "with a gap")])
def test_spans_must_join(start, fault):
    with pytest.raises(ThetaError, match=f"partition 0 would be counted {fault}: offset 10"):
        after((0, 0, 10), (0, start, 20))


def test_an_added_partition_must_be_counted_from_its_first_record():
    with pytest.raises(ThetaError, match="partition 2 would be counted with a gap"):
        after((0, 0, 10), (2, 5, 20))


def test_settings_freeze_with_the_first_record():
    other = structs.replace(IDENTITY, input_settings=InputSettings(by=("region",)))
    ledger = after((0, 0, 10), identity=other, ledger=after((0, 0, 0)))
    with pytest.raises(ThetaError, match="--by was 'region', now unset"):
        after((0, 10, 20), ledger=ledger)
