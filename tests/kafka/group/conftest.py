import pytest

from tests.recovery.scenario import Scenario


@pytest.fixture
def scenario(broker):
    with Scenario(broker, partitions=1) as started:
        yield started
