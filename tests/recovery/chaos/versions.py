"""The run with --id: records on random partitions, of which a tenth revise earlier ones."""

import json

import numpy as np

from tests.recovery.chaos.feed import HEARD_THROUGHOUT, ONE_UNREADABLE_IN, Feed
from tests.recovery.scenario import REGIONS, Scenario
from tests.support import wait_until
from worker.kernels.texts import grown

# What was last sent of each id. A withdrawn id is sent no further, or only as a duplicate.
REGION, OUTCOME, TIME_MS, REVISION, IS_WITHDRAWN = range(5)
REVISED_SHARE = 0.1
DUPLICATE, OUTDATED, CORRECTION, WITHDRAWAL = range(4)
# Half of the revisions follow their record closely, so that they may overtake it.
RECENT_IDS = 20_000


class VersionScenario(Scenario):
    label = "key"
    by = "@key"
    revising_records = 0

    def arguments(self, *more, servers=None):
        ids = "--id=id", "--version-by=rev", "--withdrawn=gone=1", "--time=at"
        return super().arguments(*ids, *more, servers=servers)

    def published(self):
        return {name: (each["n1"], each["n0"]) for name, each in self._last_estimates().items()}

    def await_progress(self):
        before = self.published().get("all")
        wait_until(lambda: self.published().get("all") != before, 90, 0.3)

    def await_exact(self):
        """A version that is taken twice changes no count, so the revisions must add up too."""
        expected = self.expected()

        def is_all_published():
            revisions = sum(self._last_estimates()["all"]["revisions"].values())
            assert revisions <= self.revising_records, "a version was taken twice"
            has_rejects = len(self.read("rejects")) >= len(self.unreadable)
            return (
                revisions == self.revising_records and self.published() == expected and has_rejects
            )

        wait_until(is_all_published, 180, 0.3)
        assert sorted(each.value() for each in self.read("rejects")) == sorted(self.unreadable)

    def _last_estimates(self):
        estimates = (json.loads(each.value()) for each in self.read("estimates"))
        return {estimate["stream"]: estimate for estimate in estimates}


class VersionFeed(Feed):
    """A correction is drawn with the θ of its own time, so it adds no shift to those planted."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._table, self._id_count = np.empty((0, 5), np.int64), 0

    def _send(self, producer, size):
        now_ms = self._now_ms()
        numbers = self.sent + np.arange(size)
        unreadable = numbers[numbers % ONE_UNREADABLE_IN == ONE_UNREADABLE_IN - 1].tolist()
        revised_ids, revised = self._revise(int(REVISED_SHARE * (size - len(unreadable))))
        new_ids, new = self._add(size - len(unreadable) - len(revised), now_ms)
        rows = np.column_stack([np.append(new_ids, revised_ids), np.concatenate([new, revised])])
        records = [
            (b'{"id":%d,"outcome":%d,"at":%d,"rev":%d,"gone":%d}' % (id_, *fields), REGIONS[region])
            for id_, region, *fields in rows.tolist()
        ]
        for number in unreadable:
            self._scenario.unreadable.append(b"unreadable %d" % number)
            records.append((self._scenario.unreadable[-1], REGIONS[0]))
        partitions = self._random.integers(0, self._scenario.partitions, size).tolist()
        for (value, key), partition in zip(records, partitions, strict=True):
            producer.produce(self._scenario.topic, value, key, partition, timestamp=now_ms)
        self._scenario.revising_records += len(revised)
        self.sent += size

    def _add(self, count, now_ms):
        ids = self._id_count + np.arange(count)
        rows = np.zeros((count, 5), np.int64)
        rows[:, TIME_MS], rows[:, REVISION] = now_ms, 1
        self._draw(rows, HEARD_THROUGHOUT if self.sent else len(REGIONS))
        self._id_count += count
        self._table = grown(self._table, self._id_count)
        self._table[ids] = rows
        self._expect(rows, 1)
        return ids, rows

    def _revise(self, count):
        known = self._id_count
        firsts = np.where(self._random.random(count) < 0.5, max(known - RECENT_IDS, 0), 0)
        ids = np.unique(self._random.integers(firsts, known)) if known else firsts[:0]
        # The region that is heard from only at the start stays as it was.
        ids = ids[self._table[ids, REGION] < HEARD_THROUGHOUT]
        earlier, kinds = self._table[ids], self._random.integers(0, 4, len(ids))
        kinds[earlier[:, IS_WITHDRAWN] == 1] = DUPLICATE
        rows = earlier.copy()
        self._draw(rows, HEARD_THROUGHOUT)
        rows[kinds == DUPLICATE] = earlier[kinds == DUPLICATE]
        rows[kinds == OUTDATED, REVISION] = 0
        rows[kinds == WITHDRAWAL, IS_WITHDRAWN] = 1
        is_newer = kinds >= CORRECTION
        rows[is_newer, REVISION] += 1
        self._table[ids[is_newer]] = rows[is_newer]
        self._expect(earlier[is_newer], -1)
        self._expect(rows[kinds == CORRECTION], 1)
        return ids, rows

    def _draw(self, rows, region_count):
        rows[:, REGION] = self._random.integers(0, region_count, len(rows))
        thetas = self._thetas(0)[rows[:, REGION]]
        for shift in self.shifts:
            is_after = rows[:, TIME_MS] >= shift.at_ms
            thetas[is_after] = self._thetas(shift.at_ms)[rows[is_after, REGION]]
        rows[:, OUTCOME] = self._random.random(len(rows)) < thetas

    def _expect(self, rows, sign):
        for cell, count in enumerate(np.bincount(2 * rows[:, REGION] + rows[:, OUTCOME]).tolist()):
            self._scenario.expect(REGIONS[cell // 2], cell % 2, sign * count)
