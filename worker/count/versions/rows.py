"""Versions as a matrix: what a record says of its id, with the id as a hash."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worker.kernels.arrays import Int32s, Ints
from worker.kernels.texts import Texts, TextTable

# The 128-bit hash of the id. For a running total it is that of the counter, with the value's time
# XORed into the lower half, so that all of a counter's values share the upper.
ID_HIGH, ID_LOW = 0, 1
# From --version-by; then where the record was written, as `order_of` gives it.
RANK, ORDER = 2, 3
# A version that counts nothing has 0 and 0, and the time when it was written.
TIME_MS, N1, N0 = 4, 5, 6
# In a record: 1 if it says that its id had an earlier version, as an update or a withdrawal does.
IS_REVISION = 7
# In a table's row, in its place: the ORDER of the id's last tombstone, or 0.
TOMBSTONE_ORDER = 7
# The rest, one for each grouping: the streams besides `all`. 0 is none.
STREAMS = 8

# A tombstone's, since it has no fields.
NO_RANK = -(2**63)
PARTITION_BITS = 20
_LAST_ORDERED_MS = 2 ** (63 - PARTITION_BITS) - 2


class Versions(NamedTuple):
    """Rows whose streams are indices into `names`, which begins with `all`."""

    names: Texts
    rows: Ints


def order_of(written_ms: Ints, partition: int) -> Ints:
    """By timestamp, and then by partition. Always above 0."""
    order: Ints = (written_ms.clip(0, _LAST_ORDERED_MS) + 1) << PARTITION_BITS | partition
    return order


def parts_of(rows: Ints, part_count: int, level: int = 0) -> list[Ints]:
    """The indices of each part's rows, in order. Another `level`, up to 3, splits a part again.

    Level 0 gives id shards, and so is frozen with their state.
    """
    parts = ((rows[:, ID_HIGH] >> 16 * level & 0xFFFF) * part_count >> 16).astype(np.uint8)
    ends = np.bincount(parts, minlength=part_count).cumsum()
    return np.split(np.argsort(parts, kind="stable"), ends[:-1])


def renumbered(rows: Ints, new_ids: Ints | Int32s) -> Ints:
    """In place."""
    rows[:, STREAMS:] = new_ids[rows[:, STREAMS:]]
    return rows


def with_used_names(versions: Versions) -> Versions:
    used = np.zeros(versions.names.size, np.bool_)
    used[0] = used[versions.rows[:, STREAMS:]] = True
    if used.all():
        return versions
    rows = renumbered(versions.rows.copy(), np.cumsum(used) - 1)
    return Versions(versions.names.take(np.flatnonzero(used)), rows)


def joined(parts: Sequence[Versions]) -> Versions:
    """Uses up the parts."""
    names = TextTable()
    rows = [renumbered(part.rows, names.intern(part.names)) for part in parts]
    return Versions(names.texts(), np.concatenate(rows))
