"""Keeps the group's incidents before a worker that does not own shard 0, by reading their topic."""

import logging
from contextlib import closing, suppress

from kafka import TopicPartition

from worker.engine.incidents.records import RECENT_INCIDENTS, Incident, latest
from worker.kafka.client.failures import Stopping, describe
from worker.kafka.client.reader import Reader
from worker.kafka.client.topics import oldest_offsets
from worker.kafka.stages.stage import Context
from worker.output.incidents import read_incident

log = logging.getLogger(__name__)

_LOOK_EVERY_S, _RETRY_S = 0.5, 5.0


class IncidentFollower:
    def __init__(self, context: Context) -> None:
        self._context, self._worker_status = context, context.worker_status
        self._partition = TopicPartition(context.monitor.names.incidents, 0)
        self._incidents: tuple[Incident, ...] = ()
        self._offset = 0

    def run(self) -> None:
        while not self._context.stop.wait(_LOOK_EVERY_S):
            try:
                with suppress(Stopping):
                    if self._is_needed():
                        self._follow()
            # Counting must go on whatever happens here; real faults show in the stages too.
            except Exception as error:
                log.warning("cannot read the group's incidents: %s", describe(error))
                self._context.stop.wait(_RETRY_S)

    def _is_needed(self) -> bool:
        self._context.require_no_stop()
        return self._worker_status.follows_incidents

    def _follow(self) -> None:
        connection, partition = self._context.connection, self._partition
        with closing(connection.admin()) as admin:
            self._offset = max(self._offset, oldest_offsets(admin, [partition])[partition])
        with closing(Reader(connection)) as reader:
            reader.start_at({partition: self._offset})
            while self._is_needed():
                for fetch in reader.poll():
                    if fetch.has_records:
                        records = filter(None, (read_incident(e.value) for e in fetch.records()))
                        self._incidents = latest([*self._incidents, *records], RECENT_INCIDENTS)
                        self._offset = fetch.next_offset
                    if not fetch.lag_records and self._is_needed():
                        self._worker_status.incidents = self._incidents
                        self._worker_status.knows_incidents = True
