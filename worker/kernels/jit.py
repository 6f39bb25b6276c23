"""How every Numba function is compiled.

Kernels allocate nothing: callers pass their output arrays. That lets reference counting be off,
which otherwise costs several times the work in inlined helpers.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, cached on disk, without the GIL. `options` go to `numba.njit`."""
    defaults = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(Callable[[Function], Function], numba.njit(**(defaults | options)))
