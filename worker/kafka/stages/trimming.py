"""Deletes the tallies, versions and ids that are held elsewhere. Nothing else bounds them."""

import logging
from collections.abc import Mapping

from kafka import KafkaAdminClient, TopicPartition, errors

from worker.kafka.client.failures import describe

log = logging.getLogger(__name__)


class Trimmer:
    """Counting does not depend on it, so only a missing ACL stops the worker."""

    def __init__(self) -> None:
        self._has_warned = False

    def trim(self, admin: KafkaAdminClient, first_needed: Mapping[TopicPartition, int]) -> None:
        # One at a time, since the library merges several errors into one of no kind.
        for partition, offset in first_needed.items():
            try:
                admin.delete_records({partition: offset})
            except errors.AuthorizationError:
                raise
            except errors.KafkaError as error:
                # Whatever the cause, the next snapshot tries again.
                if not (self._has_warned or isinstance(error, errors.RetriableError)):
                    self._has_warned = True
                    log.warning(
                        "cannot delete old records of %s, so it will keep growing: %s",
                        partition.topic,
                        describe(error),
                    )
