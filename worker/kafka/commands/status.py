"""What a group has committed, read without joining it or disturbing it."""

from contextlib import closing
from typing import NamedTuple

from msgspec import structs

from worker.config.group_names import Names
from worker.engine.estimates import Estimates
from worker.errors import UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.clocks import steady_ms
from worker.kafka.stages.restore import Restorer
from worker.shards.ledger import Ledger


class Status(NamedTuple):
    # One for each shard.
    estimates: list[Estimates]
    ledger: Ledger
    # Input not yet in the estimates, by partition. Empty if the input topic has gone.
    lag_records: dict[int, int]


def read_status(connection: Connection, group: str) -> Status:
    names = Names(group)
    with topics.administering(connection) as admin:
        state = topics.find(admin, [names.state]).get(names.state)
        if state is None:
            raise UsageError(f"no worker has run as group {group}: there is no topic {names.state}")
        estimates, ledgers = [], []
        with closing(Restorer(connection, admin, names, lambda: None)) as restorer:
            for number in range(state.partition_count):
                if shard := restorer.shard(number, state.partition_count, as_owner=False).shard:
                    estimates.append(shard.view(steady_ms()).estimates)
                    ledgers.append(shard.ledger)
        if not ledgers or ledgers[0].identity is None:
            return Status([], Ledger(), {})
        identity, lags = ledgers[0].identity, {}
        source = topics.find(admin, [identity.topic]).get(identity.topic)
        if source and identity.is_same_as(structs.replace(identity, topic_id=source.topic_id)):
            oldest = topics.oldest_offsets(admin, source.partitions)
            for partition, end in topics.stable_ends(admin, source.partitions).items():
                number = partition.partition
                merged = min(each.next_offsets.get(number, oldest[partition]) for each in ledgers)
                lags[number] = max(end - merged, 0)
        return Status(estimates, ledgers[0], dict(sorted(lags.items())))


def current_estimates(connection: Connection, group: str) -> list[Estimates]:
    return read_status(connection, group).estimates
