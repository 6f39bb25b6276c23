"""The names of a group's topics and consumer groups."""

import re
from dataclasses import dataclass

from worker.errors import UsageError

# Kafka allows 249 characters; the rest is for our suffixes.
_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,238}")


def check_name(kind: str, name: str) -> None:
    if not _TOPIC_NAME.fullmatch(name) or name in (".", ".."):
        raise UsageError(
            f"{name!r} cannot name a {kind}: use up to 238 letters, digits, '.', '_' and '-'"
        )


@dataclass(frozen=True)
class Names:
    """A group's own topics and consumer groups."""

    group: str
    output_topic: str | None = None
    # With --id or --cumulative, a group has two more topics and a consumer group for them.
    has_versions: bool = False
    # Only a group with --every has that topic.
    has_periods: bool = False

    def __post_init__(self) -> None:
        check_name("group", self.group)
        check_name("topic", self.output_topic or self.group)
        if len(set(self.topics)) < len(self.topics):
            raise UsageError("--output-topic and the group's other topics must all differ")

    @property
    def estimates(self) -> str:
        return self.output_topic or f"{self.group}.estimates"

    @property
    def alerts(self) -> str:
        return f"{self.group}.alerts"

    @property
    def incidents(self) -> str:
        return f"{self.group}.incidents"

    @property
    def periods(self) -> str:
        return f"{self.group}.periods"

    @property
    def rejects(self) -> str:
        return f"{self.group}.rejects"

    @property
    def tallies(self) -> str:
        return f"{self.group}.tallies"

    @property
    def state(self) -> str:
        return f"{self.group}.state"

    @property
    def versions(self) -> str:
        return f"{self.group}.versions"

    @property
    def ids(self) -> str:
        return f"{self.group}.ids"

    @property
    def id_topics(self) -> list[str]:
        return [self.versions, self.ids] if self.has_versions else []

    @property
    def counted(self) -> str:
        """What the count stage writes to."""
        return self.versions if self.has_versions else self.tallies

    @property
    def id_group(self) -> str:
        return f"{self.group}.ids"

    @property
    def estimator_group(self) -> str:
        return f"{self.group}.estimator"

    @property
    def notifier_group(self) -> str:
        """Only for --notify. Kafka deletes its offset with the incidents topic."""
        return f"{self.group}.notifier"

    @property
    def consumer_groups(self) -> list[str]:
        return [self.group, self.estimator_group] + [self.id_group] * self.has_versions

    @property
    def topics(self) -> list[str]:
        results = [self.estimates, self.alerts, self.incidents, *[self.periods] * self.has_periods]
        return [*results, self.rejects, self.tallies, self.state, *self.id_topics]
