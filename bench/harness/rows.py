"""The inputs that are measured, with the targets for each."""

from dataclasses import dataclass, field
from typing import Literal

# The fields of --each, and how many labels each has.
GROUPINGS = {"region": 60, "psp": 8, "country": 27, "method": 5}


def _targets(confluent: float, streams: float, java: float | None = None) -> dict[str, float]:
    return {"confluent": confluent, "streams": streams} | ({"java": java} if java else {})


@dataclass(frozen=True)
class Row:
    title: str
    # The least ratio of Theta's records per CPU-second to each peer's.
    targets: dict[str, float] = field(default_factory=dict)
    format: Literal["bare", "json", "avro", "protobuf"] = "bare"
    streams: int = 100
    partitions: int = 4
    codec: Literal["none", "lz4", "zstd"] = "none"
    # A batch always takes one record, however small this is.
    batch_bytes: int = 16384
    wide: bool = False
    bad_share: float = 0.0
    timed: bool = False
    # Where JSON has its stream and its outcome: in fields, or in fields whose order, number and
    # white space vary; the stream in a CloudEvent's header; in each item of a list; or the outcome
    # in a number to be compared, with a stream for each of GROUPINGS.
    layout: Literal["fields", "varied", "headers", "list", "groupings"] = "fields"
    # Those that can do the job. Empty is all.
    contenders: tuple[str, ...] = ()
    # By contender. Set where publishing is so much of a short run that it hides the counting rate.
    run_records: dict[str, float] = field(default_factory=dict)

    @property
    def keyed(self) -> bool:
        return self.format == "bare" and self.streams > 1

    @property
    def streams_per_record(self) -> int:
        return len(GROUPINGS) if self.layout == "groupings" else 1

    @property
    def has_registry(self) -> bool:
        return self.format in ("avro", "protobuf")

    @property
    def options(self) -> dict[str, str]:
        """Theta's for the job, by name."""
        if self.layout == "groupings":
            compared = {"outcome": "status", "one": ">=500", "zero": "*"}
            return compared | {"each": ",".join(GROUPINGS), "every": "1m"}
        by = "@key" if self.keyed else "@header.ce_source" if self.layout == "headers" else "region"
        options = {"by": by} if self.streams > 1 else {}
        options |= {"time": "ts"} if self.timed else {}
        options |= {"explode": "events"} if self.layout == "list" else {}
        # The limit is divided evenly among the shards, and streams are not.
        return options | ({"max-streams": str(2 * self.streams)} if self.streams > 100_000 else {})

    @property
    def stream_names(self) -> list[str]:
        return [f"s{index}" for index in range(self.streams)] if self.streams > 1 else ["all"]


_MANY_RECORDS = {
    "release": 20e6,
    "theta": 20e6,
    "confluent": 3e6,
    "streams": 2e6,
    "java": 20e6,
    "quix": 1e5,
}
_SINGLE = {"release": 1e6, "theta": 1e6, "confluent": 3e5, "streams": 3e5, "java": 1e6, "quix": 5e4}
_MILLION_RECORDS = {"theta": 10e6, "streams": 2e6, "java": 10e6}
_JVM_PEERS = "theta", "streams", "java"
ROWS = {
    "bare": Row("bare values, one stream", _targets(15, 10, 2), streams=1),
    "keys": Row("bare values, 100 keys", _targets(10, 10, 2)),
    "lz4": Row("the same in lz4", _targets(8, 8, 1.5), codec="lz4"),
    "zstd": Row("the same in zstd", _targets(8, 8, 1.5), codec="zstd"),
    "json": Row("100-byte JSON, 100 streams", _targets(8, 3, 2.5), "json"),
    "time": Row("the same with an RFC 3339 `--time`", _targets(2, 2, 1), "json", timed=True),
    "single": Row("one record a batch", _targets(2, 2, 1.5), batch_bytes=0, run_records=_SINGLE),
    "many": Row("100,000 keys", _targets(2, 15, 1.5), streams=100_000, run_records=_MANY_RECORDS),
    "avro": Row("Avro", _targets(1, 1), "avro"),
    "wide": Row("1 KB JSON", _targets(1, 4, 3), "json", wide=True),
    "bad": Row("1% bad records", _targets(1, 1), "json", bad_share=0.01),
    "varied": Row("JSON of varying shapes", _targets(2, 3, 1), "json", layout="varied"),
    "protobuf": Row("Protobuf", {"streams": 3}, "protobuf", contenders=_JVM_PEERS),
    "headers": Row("JSON with four headers", {}, "json", layout="headers", contenders=_JVM_PEERS),
    "list": Row("JSON events in lists of ten", {}, "json", layout="list", contenders=_JVM_PEERS),
    "groupings": Row(
        "a comparison, `--each` with four fields, periods and incidents",
        {"streams": 4},
        "json",
        streams=sum(GROUPINGS.values()),
        layout="groupings",
        contenders=_JVM_PEERS,
    ),
    "million": Row(
        "a million keys",
        {"streams": 5},
        streams=1_000_000,
        contenders=_JVM_PEERS,
        run_records=_MILLION_RECORDS,
    ),
}
