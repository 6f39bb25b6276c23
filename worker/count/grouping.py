"""Which streams each record belongs to."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.count.text_cache import as_texts
from worker.count.values import TOTAL_LABELS, label_of, plain
from worker.engine.stream_names import label_name, stream_name
from worker.engine.tallies import ALL
from worker.errors import UsageError
from worker.kernels.arrays import Int32s
from worker.kernels.byte_access import index, item
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, NESTED, REPEATED, Texts, TextTable, grown

# Over twice the default limit on streams, so that those never have to be named again.
_MOST_STREAMS = 450_000
_MOST_BYTES = 96 << 20
_NO_LABEL = {NESTED: Reason.NESTED_VALUE, REPEATED: Reason.REPEATED_FIELD}


class Grouping:
    """Numbers streams from 1; 0 is `all`. It only grows: replace it once it `is_full`."""

    def __init__(
        self, groupings: Sequence[Sequence[str]], with_totals: Collection[str] = ()
    ) -> None:
        """In the fields `with_totals`, a label such as `Total` marks a sum of other records."""
        self._labels = {field: TextTable() for fields in groupings for field in fields}
        if len({label_name(field) for field in self._labels}) < len(self._labels):
            raise UsageError("streams cannot go by both @key and key: both are labelled 'key'")
        self.names = TextTable()
        self.names.intern(Texts.of([ALL]))
        self._crosses = [
            _Cross({field: self._labels[field] for field in fields}, with_totals, self.names)
            for fields in groupings
        ]

    @property
    def is_full(self) -> bool:
        held_bytes = sum(table.text_bytes for table in (self.names, *self._labels.values()))
        return sum(map(len, self._crosses)) > _MOST_STREAMS or held_bytes > _MOST_BYTES

    def absent_fields(self) -> list[str]:
        """Those that every record so far has lacked. A null is no lack."""
        return [
            field
            for field, labels in self._labels.items()
            if len(labels) == 1 and labels.texts().lengths[0] == MISSING
        ]

    def streams(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> Int32s:
        """A row for each grouping. A record that has no stream in one of them is rejected."""
        ids = {field: table.intern(columns[field]) for field, table in self._labels.items()}
        streams = np.empty((len(self._crosses), len(verdicts)), np.int32)
        for cross, row in zip(self._crosses, streams, strict=True):
            cross.find(ids, verdicts, row)
        return streams


class _Cross:
    """One grouping: the stream of each combination of its fields' labels."""

    def __init__(
        self, labels: Mapping[str, TextTable], with_totals: Collection[str], names: TextTable
    ) -> None:
        self._fields, self._labels = list(labels), list(labels.values())
        self._with_totals, self._names = with_totals, names
        # With several fields, the ids of a record's labels are interned in their turn.
        self._combinations = self._labels[0] if len(labels) == 1 else TextTable()
        # By combination: its stream, or minus the reason that it has none.
        self._streams, self._named = np.empty(0, np.int32), 0

    def __len__(self) -> int:
        return self._named

    def find(self, label_ids: Mapping[str, Int32s], verdicts: Verdicts, streams: Int32s) -> None:
        ids = [label_ids[field] for field in self._fields]
        found = ids[0] if len(ids) == 1 else self._combinations.intern(as_texts(np.stack(ids, 1)))
        if len(self._combinations) > self._named:
            self._name(slice(self._named, len(self._combinations)))
        _to_streams(found, self._streams, verdicts, streams)

    def _name(self, new: slice) -> None:
        combinations = self._combinations.texts().take(new)
        columns = [combinations]
        if len(self._fields) > 1:
            ids = combinations.packed().data.view(np.int32).reshape(-1, len(self._fields))
            columns = [table.texts().take(ids[:, i]) for i, table in enumerate(self._labels)]
        names, reasons = [], np.zeros(combinations.size, np.int32)
        labels_by_field = [
            _labels(texts, field in self._with_totals)
            for field, texts in zip(self._fields, columns, strict=True)
        ]
        for i, labels in enumerate(zip(*labels_by_field, strict=True)):
            readable = [label for label in labels if not isinstance(label, Reason)]
            if len(readable) == len(labels):
                names.append(stream_name(self._fields, readable).encode())
            else:
                names.append(ALL)
                reasons[i] = next(label for label in labels if isinstance(label, Reason))
        self._streams, self._named = grown(self._streams, new.stop), new.stop
        self._streams[new] = self._names.intern(Texts.of(names)) - reasons


def _labels(texts: Texts, has_totals: bool) -> list[str | Reason | None]:
    pairs = zip(texts.to_list(), texts.lengths.tolist(), strict=True)
    labels = [_NO_LABEL.get(length) or label_of(text) for text, length in pairs]
    if not has_totals:
        return labels
    return [
        Reason.TOTALS_ROW if isinstance(label, str) and plain(label) in TOTAL_LABELS else label
        for label in labels
    ]


@kernel()
def _to_streams(ids: Int32s, known: Int32s, verdicts: Verdicts, streams: Int32s) -> None:
    for i in range(len(ids)):
        stream = streams[i] = known[index(item(ids, i))]
        if stream < 0 and not verdicts[i]:
            verdicts[i] = -stream
