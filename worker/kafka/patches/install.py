"""Checks and applies the patches, before the first client is made."""

from functools import cache

from worker.kafka.patches import (
    checksums,
    connecting,
    fetching,
    joining,
    locking,
    producing,
    receiving,
    sessions,
    targets,
    throttling,
)

_ON_THE_LIBRARY = (checksums, locking, receiving, throttling)
_ON_EACH_CLIENT = (connecting, fetching, joining, producing, sessions)


@cache
def install_patches() -> None:
    """Raises ThetaError, with nothing changed, if any patch has lost its target."""
    for patch in (*_ON_THE_LIBRARY, *_ON_EACH_CLIENT):
        targets.require(patch.TARGETS)
    for patch in _ON_THE_LIBRARY:
        patch.install()
