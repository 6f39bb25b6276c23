import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import create_topic
from tests.support.shared_broker import BrokerOwner, ask_for_broker
from worker.local.broker.jars import NoBroker, classpath, java

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
BROKER_FOLDER = pytest.StashKey[str]()

# No deadline: a first example may wait for Numba to compile.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[BROKER_FOLDER] = config.workerinput["broker_folder"]
    else:
        owner = BrokerOwner()
        config.add_cleanup(owner.close)
        config.stash[BROKER_FOLDER] = owner.folder


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["broker_folder"] = node.config.stash[BROKER_FOLDER]


def _without_broker(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


@pytest.fixture(scope="session")
def broker(pytestconfig):
    """HOST:PORT of the real broker that all tests share. THETA_TEST_BROKER names a running one."""
    try:
        given = os.environ.get("THETA_TEST_BROKER")
        return given or ask_for_broker(pytestconfig.stash[BROKER_FOLDER])
    except NoBroker as reason:
        _without_broker(reason)


@pytest.fixture(scope="session")
def kafka_classpath():
    """For tests that start a Cluster of their own, or a Java client."""
    try:
        java()
        return classpath()
    except NoBroker as reason:
        _without_broker(reason)


@pytest.fixture(scope="session")
def new_topic(broker):
    """`new_topic(partitions=1, **configs)` creates a topic and gives its unique name."""
    return partial(create_topic, broker)


@pytest.fixture(scope="session")
def shared_data():
    """`shared_data(name)` gives the path of a public data set kept beside the repository."""

    def find(name):
        if not (SHARED_DATA / name).exists():
            pytest.skip(f"{name} is not in ../shared/data")
        return SHARED_DATA / name

    return find
