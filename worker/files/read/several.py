"""Several files as one. Each has its own header, so their columns may differ in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from worker.config.input_settings import InputSettings
from worker.errors import UsageError
from worker.files.read.batch import Batch, RowFile
from worker.files.read.columns import columns_of, header_note
from worker.files.read.containers.choosing import Opener

_MOST_NOTES = 10


class SeveralFiles:
    """Its columns are numbered as the first file's. A file is open only until it has been read."""

    def __init__(self, openers: Sequence[Opener], input_settings: InputSettings) -> None:
        self._openers, self._input_settings = openers, input_settings
        self._open: dict[int, tuple[RowFile, ExitStack]] = {}
        first = self._first = self._file(0)
        self.name = f"{first.name} and {len(openers) - 1:,} more"
        self.is_json, self.fields, self.separator = first.is_json, first.fields, first.separator
        self.unit, self.header_line = first.unit, 0
        self.notes: list[str] = []

    def first_rows(self, columns: Sequence[int]) -> dict[int, list[str]]:
        return self._first.first_rows(columns)

    def preview(self, columns: Sequence[int]) -> Iterator[Batch]:
        for number in range(len(self._openers)):
            file = self._file(number)
            yield from self._in_order(file, file.preview, columns)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        for file, placed in self.each_file():
            yield from map(placed, self._in_order(file, file.batches, columns))
            if not file.is_json:
                file.notes += header_note(file, columns_of(file, self._input_settings))

    def each_file(self) -> Iterator[tuple[RowFile, Callable[[Batch], Batch]]]:
        """Each comes with what gives one of its batches its place among all the files'."""
        for number in range(len(self._openers)):
            file = self._file(number)
            yield file, partial(self._placed, number, file.name)
            self.notes += [f"in {file.name}, {note}" for note in file.notes]
            if len(self.notes) > _MOST_NOTES:
                self.notes[_MOST_NOTES:] = ["later files have more such notes"]
            self._open.pop(number)[1].close()

    def _placed(self, number: int, name: str, batch: Batch) -> Batch:
        share = (number + (batch.share_read or 0)) / len(self._openers)
        return batch._replace(share_read=share, file_name=name)

    def close(self) -> None:
        for _, stack in self._open.values():
            stack.close()

    def _file(self, number: int) -> RowFile:
        if number not in self._open:
            stack = ExitStack()
            self._open[number] = stack.enter_context(self._openers[number]()), stack
        return self._open[number][0]

    def _in_order(
        self,
        file: RowFile,
        read: Callable[[Sequence[int]], Iterator[Batch]],
        columns: Sequence[int],
    ) -> Iterator[Batch]:
        if file.is_json != self.is_json:
            raise UsageError(
                f"only one of {self._first.name} and {file.name} is JSON: "
                "give JSON files or tables, not both"
            )
        if not file.is_json:
            first, own = (columns_of(each, self._input_settings) for each in (self._first, file))
            if first.keys() != own.keys():
                raise UsageError(f"{self._first.name} and {file.name} do not have the same fields")
            places = {at: own[field] for field, at in first.items()}
            if any(places[at] != own[field] for field, at in first.items()):
                raise UsageError(f"the columns of {file.name} are in another order: name them")
            columns = [places[at] for at in columns]
        distinct = list(dict.fromkeys(columns))
        for batch in read(distinct):
            yield batch._replace(cells=[batch.cells[distinct.index(at)] for at in columns])
