import pytest

from tests.web.group import Group


@pytest.fixture
def regions():
    return Group().count({"r=North": (1, 9), "r=south": (30, 10), "r=east": (1, 1)})
