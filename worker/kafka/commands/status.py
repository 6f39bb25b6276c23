"""What a group has committed, read without joining it or disturbing it."""

from collections.abc import Sequence
from contextlib import closing

from msgspec import structs

from worker.config.group_names import Names
from worker.engine.estimates import Alert, Estimates
from worker.errors import UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.clocks import steady_ms
from worker.kafka.stages.restore import Restorer
from worker.output.tables.group_status import GroupStatus


def read_status(connection: Connection, group: str) -> GroupStatus:
    names = Names(group)
    with topics.administering(connection) as admin:
        state = topics.find(admin, [names.state]).get(names.state)
        if state is None:
            raise UsageError(f"no worker has run as group {group}: there is no topic {names.state}")
        estimates, ledgers, alerts, beyond_reach = [], [], list[Alert](), 0
        open_incidents = []
        with closing(Restorer(connection, admin, names, lambda: None)) as restorer:
            for number in range(state.partition_count):
                if shard := restorer.shard(number, state.partition_count, as_owner=False).shard:
                    estimates.append(shard.view(steady_ms()).estimates)
                    ledgers.append(shard.ledger)
                    open_incidents += [each for each in shard.incidents if each.is_open]
                    alerts += shard.recent_alerts
                    beyond_reach += shard.history.state.beyond_reach if shard.history else 0
        if not ledgers or ledgers[0].identity is None:
            return GroupStatus(group)
        identity, lags = ledgers[0].identity, {}
        source = topics.find(admin, [identity.topic]).get(identity.topic)
        if source and identity.is_same_as(structs.replace(identity, topic_id=source.topic_id)):
            oldest = topics.oldest_offsets(admin, source.partitions)
            for partition, end in topics.stable_ends(admin, source.partitions).items():
                number = partition.partition
                merged = min(each.next_offsets.get(number, oldest[partition]) for each in ledgers)
                lags[number] = max(end - merged, 0)
        lags = dict(sorted(lags.items()))
        return GroupStatus(group, estimates, ledgers[0], lags, alerts, open_incidents, beyond_reach)


def current_estimates(connection: Connection, group: str) -> Sequence[Estimates]:
    return read_status(connection, group).shards
