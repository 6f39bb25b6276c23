"""Keeps a consumer in its group without `poll()`."""

from typing import Any

from kafka import KafkaConsumer
from kafka.coordinator.base import BaseCoordinator

from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    KafkaConsumer: "_cluster _coordinator _manager",
    BaseCoordinator: (
        "coordinator_id ensure_active_group_async heartbeat need_rejoin poll_heartbeat "
        "request_rejoin stable"
    ),
}


def start_joining(consumer: KafkaConsumer, timeout_s: float) -> Any:
    """Join the group on the I/O thread. The future's value is False if that timed out.

    `poll()` throws away a join that ends between two calls, and one that new partitions set off
    can stick with heartbeats off. A join that is asked for and runs in one piece does neither.
    """
    manager, coordinator = consumer._manager, consumer._coordinator

    async def join() -> Any:
        # The leader assigns the partitions that its metadata shows.
        await manager.wait_for(consumer._cluster.request_update(), timeout_s * 1000)
        coordinator.heartbeat.poll()
        coordinator.request_rejoin()
        return await coordinator.ensure_active_group_async(timeout_s * 1000)

    return manager.call_soon(join)


def keep_heartbeats_going(consumer: KafkaConsumer) -> None:
    """As `poll()` would, without fetching or joining. Never blocks."""
    consumer._coordinator.poll_heartbeat()


def must_rejoin(consumer: KafkaConsumer) -> bool:
    coordinator = consumer._coordinator
    return bool(coordinator.need_rejoin() or not coordinator.stable())


def has_coordinator(consumer: KafkaConsumer) -> bool:
    return consumer._coordinator.coordinator_id is not None
