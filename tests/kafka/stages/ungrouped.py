from tests.recovery.scenario import Scenario


class Ungrouped(Scenario):
    """With only the stream `all`."""

    def arguments(self, *more, servers=None):
        return ["-b", servers or self.servers, "-t", self.topic, *self.timeouts, *more]
