"""Files that an option names, and that are read whole."""

from pathlib import Path

from worker.errors import UsageError


def read_small_file(path: Path, limit_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limit_bytes:
        raise UsageError(f"{path} is larger than the limit of {limit_bytes >> 20} MiB")
    return content
