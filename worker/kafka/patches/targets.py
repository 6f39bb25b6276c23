"""Checks that kafka-python still has what the patches replace, override or reach into.

Assigning to a name that the library has dropped raises nothing: the patch would just do nothing.
"""

from collections.abc import Mapping
from types import ModuleType

import kafka

from worker.errors import ThetaError

Targets = Mapping[type | ModuleType, str]
"""For each of the library's classes or modules, the names that a patch needs, between spaces."""


def require(targets: Targets) -> None:
    for owner, names in targets.items():
        for name in names.split():
            if not _has(owner, name):
                raise ThetaError(
                    f"kafka-python {kafka.__version__} has no {owner.__name__}.{name}, which Theta "
                    "relies on; install the version of kafka-python that Theta requires"
                )


def _has(owner: type | ModuleType, name: str) -> bool:
    """An attribute of instances shows only as a name in the code of the constructor."""
    constructor = getattr(vars(owner).get("__init__"), "__code__", None)
    return hasattr(owner, name) or (constructor is not None and name in constructor.co_names)
