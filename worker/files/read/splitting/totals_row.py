"""The row of totals that ends many a table, found wherever batches happen to be cut."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from worker.count.field_names import folded
from worker.count.values import TOTAL_LABELS
from worker.files.read.batch import Batch, Flaw

# A first cell that any of so many rows before it also have is a name, such as a company's.
_ROWS_COMPARED = 200
# Notes may follow a table: rows that are flawed, or that fill one cell.
_MOST_NOTES = 20


def flag_totals_row(batches: Iterable[Batch], separator: str) -> Iterator[Batch]:
    """Holds a batch back for as long as its last row could be the totals."""
    held: list[Batch] = []
    # Just enough batches to have _ROWS_COMPARED rows before those.
    earlier: deque[Batch] = deque()
    for batch in batches:
        held.append(batch)
        while held and not _begins_with_totals(held, separator):
            earlier.append(held.pop(0))
            yield earlier[-1]
            while sum(len(each.lines) for each in earlier) - len(earlier[0].lines) > _ROWS_COMPARED:
                earlier.popleft()
    if found := _totals_row(held, separator):
        batch, row = found
        label = _label(batch, row, separator)
        rows = _last_rows([*earlier, *held], _ROWS_COMPARED)
        labels = [_label(*each, separator) for each in rows]
        if labels.count(label) == 1 < len(labels):
            batch.flaws[row] = Flaw.TOTALS_ROW
    yield from held


def _begins_with_totals(batches: list[Batch], separator: str) -> bool:
    found = _totals_row(batches, separator)
    return found is not None and found[0] is batches[0]


def _totals_row(batches: list[Batch], separator: str) -> tuple[Batch, int] | None:
    """The last row that is no note, if it begins with a word such as Total."""
    for batch, row in _last_rows(batches, _MOST_NOTES):
        if batch.flaws[row]:
            continue
        if _label(batch, row, separator) in TOTAL_LABELS:
            return batch, row
        if separator in batch.text_of(row).strip(f"{separator} \r"):
            break
    return None


def _last_rows(batches: list[Batch], count: int) -> Iterator[tuple[Batch, int]]:
    rows = ((batch, row) for batch in batches[::-1] for row in range(len(batch.lines))[::-1])
    return islice(rows, count)


def _label(batch: Batch, row: int, separator: str) -> str:
    """The first cell that is not empty."""
    return folded(batch.text_of(row).lstrip(f'{separator}" ').split(separator)[0].strip('": '))
