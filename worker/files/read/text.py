"""Text files: CSV and its kin, tables separated by spaces, plain lists and JSON."""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from worker.count.reasons import MAX_INPUT_BYTES
from worker.errors import UsageError
from worker.files.read.batch import MAX_COLUMNS, Batch, Flaw
from worker.files.read.source import PIECE_SIZE, EmptyFile, Pieces, Source
from worker.files.read.splitting.dialect import (
    SEPARATORS,
    Hints,
    Layout,
    Row,
    find_layout,
    find_separator,
)
from worker.files.read.splitting.json_items import is_json_document, item_lines
from worker.files.read.splitting.lines import Replay, whole_lines
from worker.files.read.splitting.spaces import Spacing, as_spaced, find_spacing
from worker.files.read.splitting.splitter import (
    BREAKS,
    END,
    LINE,
    NONE,
    OPEN_QUOTE,
    START,
    WIDTH,
    Dialect,
    split,
    undouble,
)
from worker.files.read.splitting.totals_row import flag_totals_row
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

BATCH_ROWS = 1 << 16
BATCH_CELLS = 1 << 20
SAMPLE_ROWS = 200
SAMPLE_CELLS = 50_000
_QUOTE = ord('"')
_JSON_IN_STRINGS = re.compile(r'\s*"\{\s*\\"')
_JSON_LINE = re.compile(r'^\s?[ \t]*\{[ \t]*["}]', re.MULTILINE)


class _Split(NamedTuple):
    """Some rows of `text`. `rows` is the splitter's matrix."""

    text: bytes
    rows: Ints
    cells: list[Texts]

    def bytes_of(self, row: int) -> bytes:
        return self.text[self.rows[START, row] : self.rows[END, row]]


class TextFile:
    def __init__(self, source: Source, hints: Hints) -> None:
        self.name, self._source, self._encoding = source.name, source, hints.encoding
        self.notes: list[str] = []
        head, pieces = _with_head(source.as_utf8(hints.encoding))
        if 4 * head[:4096].count(0) > len(head[:4096]):
            raise source.not_text(hints.encoding)
        is_document = not hints.is_sheet and is_json_document(head)
        self.unit = "row" if hints.is_sheet else "item" if is_document else "line"
        pieces = item_lines(pieces, self.name) if is_document else pieces
        head, pieces = _with_head(whole_lines(pieces, MAX_INPUT_BYTES))
        self.is_json = is_document or (not hints.is_sheet and _is_json_lines(head))
        self._spacing: Spacing | None = None
        self._separator, self._layout, self._sampled = "", Layout([""], False, 1), list[Row]()
        if not self.is_json:
            self._find_table(head, hints)
        if spacing := self._spacing:
            pieces = ((spacing.with_tabs(piece), last) for piece, last in pieces)
        self._pieces = Replay(pieces)
        self.fields = self._layout.fields
        self.separator = self._separator
        self.header_line = self._layout.first_line * self._layout.has_header

    def close(self) -> None:
        self._pieces.close()

    def _find_table(self, head: bytes, hints: Hints) -> None:
        if hints.is_sheet:
            self._separator, rows = ",", self._sample(head, ",")
        else:
            samples = {each: self._sample(head, each) for each in SEPARATORS}
            self._separator = find_separator(samples, hints)
            rows = samples[self._separator]
            self._spacing = find_spacing(head, rows, self._spaced_sample, hints)
        if self._spacing:
            self._separator, rows = "\t", self._spaced_sample(self._spacing.with_tabs(head))
        if not rows and len(head) < PIECE_SIZE:
            raise EmptyFile(self.name)
        self._layout, self._sampled = find_layout(rows, hints), rows
        if rows and rows[0].line < (line := self._layout.first_line):
            self.notes.append(
                f"the table starts at {self.unit} {line}; what is above it is not read"
            )

    def first_rows(self, columns: Sequence[int]) -> dict[int, list[str]]:
        return {row.line: row.cells for row in self._sampled if len(row.cells) == len(self.fields)}

    def preview(self, columns: Sequence[int]) -> Iterator[Batch]:
        return self._batches(columns, is_preview=True)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        batches = self._batches(columns, is_preview=False)
        if self._separator and len(self.fields) > 1:
            return flag_totals_row(batches, " " if self._spacing else self._separator)
        return batches

    def _batches(self, columns: Sequence[int], is_preview: bool) -> Iterator[Batch]:
        fields, has_header, first_line = self._layout
        marks = (NONE, NONE) if self.is_json else (ord(self._separator), _QUOTE)
        dialect = Dialect(*marks, len(fields) * (not self.is_json), MAX_INPUT_BYTES)
        header, has_noted_quotes = b"", is_preview
        pieces = self._pieces.from_the_start(is_preview)
        for part in self._split(pieces, dialect, columns, first_line):
            if has_header and not header:
                header = part.bytes_of(0)
                cells = [column.take(slice(1, None)) for column in part.cells]
                part = part._replace(rows=part.rows[:, 1:], cells=cells)
            flaws = np.zeros(part.rows.shape[1], np.uint8)
            sizes = part.rows[END] - part.rows[START]
            flaws[part.rows[WIDTH] != len(fields)] = Flaw.CELL_COUNT
            if flaws.any():
                flaws[part.rows[WIDTH] == OPEN_QUOTE] = Flaw.OPEN_QUOTE
            flaws[sizes > MAX_INPUT_BYTES] = Flaw.TOO_LARGE
            if header:
                flaws[_rows_equal_to(header, part, sizes)] = Flaw.REPEATED_HEADER
            has_noted_quotes = has_noted_quotes or self._note_swallowed_rows(part, dialect)
            text_of = partial(self._text_of, part)
            yield Batch(part.rows[LINE], flaws, part.cells, text_of, self._source.share_read())

    def _text_of(self, part: _Split, row: int) -> str:
        text = part.bytes_of(row).decode()
        return text.replace("\t", " ") if self._spacing else text

    def _split(
        self,
        pieces: Pieces,
        dialect: Dialect,
        columns: Sequence[int],
        first_line: int = 1,
        max_rows: int = BATCH_ROWS,
    ) -> Iterator[_Split]:
        slots = np.full(max(columns, default=0) + 1, -1, np.int32)
        slots[list(columns)] = range(len(columns))
        capacity = min(max_rows, BATCH_CELLS // max(len(columns), 1))
        unfinished, line = b"", 1
        for piece, last in pieces:
            text, at = unfinished + piece, 0
            self._check_encoding(text, line)
            while line < first_line and at < len(text):
                at, line = text.index(b"\n", at) + 1, line + 1
            count = capacity
            while count == capacity and at < len(text):
                data = np.frombuffer(text, np.uint8)
                starts, lengths = np.empty((2, len(columns), capacity), np.int32)
                rows = np.empty((5, capacity), np.int64)
                count, at, line, doubled = split(
                    data, at, line, last, dialect, slots, starts, lengths, rows
                )
                if doubled:
                    data = data.copy()
                    undouble(data, dialect.quote, slots, starts, lengths, rows[WIDTH, :count])
                if count:
                    spans = zip(starts[:, :count], lengths[:, :count], strict=True)
                    cells = [Texts(data, *span) for span in spans]
                    yield _Split(text, rows[:, :count], cells)
            unfinished = text[at:]

    def _check_encoding(self, text: bytes, line: int) -> None:
        try:
            if not text.isascii():
                text.decode()
        except UnicodeDecodeError as error:
            line += text.count(b"\n", 0, error.start)
            raise self._source.not_text(self._encoding, f" at {self.unit} {line}") from None

    def _sample(self, head: bytes, separator: str) -> list[Row]:
        lines = head.split(b"\n", 2 * SAMPLE_ROWS)[:-1]
        widest = max((line.count(ord(separator)) for line in lines), default=0) + 1
        # A row may have line breaks in it, and so more cells than any one line.
        columns = range(min(2 * widest + 16, MAX_COLUMNS))
        dialect = Dialect(ord(separator), _QUOTE, 0, MAX_INPUT_BYTES)
        rows: list[Row] = []
        budget = SAMPLE_CELLS
        for part in self._split(iter([(head, True)]), dialect, columns, max_rows=SAMPLE_ROWS):
            for row, (line, start, end, width, _) in enumerate(part.rows.T.tolist()):
                if width > MAX_COLUMNS and not rows and end - start <= MAX_INPUT_BYTES:
                    raise UsageError(f"{self.name} has more than {MAX_COLUMNS:,} columns")
                if 0 < width <= len(columns) and end - start <= MAX_INPUT_BYTES:
                    cells = [column.at(row).decode().strip() for column in part.cells[:width]]
                    rows.append(Row(line, cells, part.text[start] == _QUOTE))
                    budget -= width
                else:
                    rows.append(Row(line, []))
                if budget < 0 and len(rows) > 5:
                    break
            break
        return rows

    def _spaced_sample(self, head: bytes) -> list[Row]:
        return [as_spaced(row) for row in self._sample(head, "\t")]

    def _note_swallowed_rows(self, part: _Split, dialect: Dialect) -> bool:
        """Two stray quotes make one valid cell of the rows between them. Nothing can tell that
        from a cell that is meant so, except its author."""
        if not part.rows[BREAKS].any():
            return False
        lines, starts, ends, _, breaks = part.rows[:, part.rows[BREAKS] > 0]
        text = np.frombuffer(part.text, np.uint8)
        empty_lines = (text[1:] == ord("\n")) & (text[:-1] == ord("\n"))
        separators, empties = (
            np.diff(np.flatnonzero(found).searchsorted([starts, ends]), axis=0)[0]
            for found in (text == dialect.separator, empty_lines)
        )
        suspects = np.flatnonzero(separators >= (breaks + 1 - empties) * (dialect.width - 1))
        for line, more in zip(lines[suspects[:1]], breaks[suspects[:1]], strict=True):
            self.notes.append(
                f"lines {line} to {line + more} look like separate rows, but quotes make them "
                "one row, and they are read as one; remove the quotes if they are stray"
            )
        return bool(len(suspects))


def _with_head(pieces: Pieces) -> tuple[bytes, Pieces]:
    """The text that a file's form is judged by, and all its pieces still."""
    opening = [next(pieces)]
    # One long line must not be all of it.
    if not opening[0][1] and opening[0][0].count(b"\n") < SAMPLE_ROWS:
        opening.append(next(pieces))
    return b"".join(piece for piece, _ in opening), itertools.chain(opening, pieces)


def _is_json_lines(opening: bytes) -> bool:
    head = opening.decode(errors="replace").replace("\r", "")
    if _JSON_IN_STRINGS.match(head):
        return True
    lines = [line for line in head[: 1 << 20].split("\n", SAMPLE_ROWS)[:-1] if line.strip()]
    objects = sum(bool(_JSON_LINE.match(line)) for line in lines)
    return bool(_JSON_LINE.match(head.lstrip())) or 0 < len(lines) <= 2 * objects


def _rows_equal_to(header: bytes, part: _Split, sizes: Ints) -> Ints:
    text, rows = np.frombuffer(part.text, np.uint8), np.flatnonzero(sizes == len(header))
    for at, byte in enumerate(header):
        if not len(rows):
            break
        rows = rows[text[part.rows[START][rows] + at] == byte]
    return rows
