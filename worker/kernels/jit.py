"""How every Numba function is compiled.

Kernels allocate nothing: callers pass their output arrays. That lets reference counting be off,
which otherwise costs several times the work in inlined helpers.
"""

import functools
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own fails the kernel's first call if the disk is full."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            # The index is written first, and may now point to the code of an older release.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()  # noqa: SLF001
            _warn_once(error.strerror)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, cached on disk, without the GIL. `options` go to `numba.njit`."""
    defaults = {"nogil": True, "error_model": "numpy", "_nrt": False}

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(**(defaults | options))(function)
        try:
            dispatcher._cache = _Cache(function)  # noqa: SLF001
        except RuntimeError:
            _warn_once("no folder for it can be written to")
        return cast(Function, dispatcher)

    return decorate


@functools.cache
def _warn_once(cause: str) -> None:
    log.warning(
        "compiled code cannot be kept (%s), so each start compiles it again, for up to a minute; "
        "set NUMBA_CACHE_DIR to a writable folder with room",
        cause,
    )
