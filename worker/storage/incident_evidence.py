"""A shard's evidence for incidents on its way to shard 0, as blocks of the tallies topic."""

from collections.abc import Iterator

from msgspec import structs

from worker.engine.incidents.evidence import Evidence
from worker.engine.tallies import Tallies, joined
from worker.storage.blocks import pack_table
from worker.storage.envelope import MAX_WRITTEN_BYTES, seal
from worker.storage.incident_state import EvidenceHeader
from worker.storage.structures import BlockHeader

_MOST_ROWS, _MOST_REPORTS = 1 << 15, 1 << 12


def encode(evidence: Evidence) -> Iterator[bytes]:
    shard, reports, sums, open_sums, progress, is_first_part = evidence
    header = EvidenceHeader(shard, reports, len(sums.rows), is_first_part, progress)
    return _parts(header, joined([sums, open_sums]))


def _parts(header: EvidenceHeader, sums: Tallies) -> Iterator[bytes]:
    (names, rows), reports = sums, header.reports
    if len(rows) <= _MOST_ROWS and len(reports) <= _MOST_REPORTS:
        table, body = pack_table(names, rows)
        block = seal(BlockHeader(None, *table, evidence=header), body)
        if len(block) <= MAX_WRITTEN_BYTES or max(len(rows), len(reports)) <= 1:
            yield block
            return
    row, report = len(rows) // 2, len(reports) // 2
    first = structs.replace(header, reports=reports[:report], progress=None)
    second = EvidenceHeader(
        header.shard, reports[report:], max(header.first_open_row - row, 0), False, header.progress
    )
    yield from _parts(first, Tallies(names, rows[:row]))
    yield from _parts(second, Tallies(names, rows[row:]))
