"""Copies a group's periods into PostgreSQL, and keeps them up to date. See docs/history.md.

Offsets are committed after the rows are, and a row is replaced whole, so a restart at any moment
leaves the table right. It needs `pip install confluent-kafka 'psycopg[binary]'`, and not Theta.
"""

import argparse
import contextlib
import json
from pathlib import Path
from typing import Any

import psycopg
from confluent_kafka import Consumer, KafkaError, KafkaException, Message

BATCH_RECORDS = 5000
UPSERT = """
INSERT INTO theta_periods
SELECT %s, stream, labels, "grouping", start, "end", partial, n1, n0, theta,
       ("interval" ->> 0)::float8, ("interval" ->> 1)::float8, log_likelihood,
       (prevalence ->> 'value')::float8
FROM jsonb_to_recordset(%s::jsonb) AS period (
    stream text, labels jsonb, "grouping" text, start timestamptz, "end" timestamptz,
    partial boolean, n1 bigint, n0 bigint, theta float8, "interval" jsonb, log_likelihood float8,
    prevalence jsonb
)
ON CONFLICT (theta_group, period_start, md5(stream)) DO UPDATE SET
    (period_end, partial, n1, n0, theta, low, high, log_likelihood, prevalence) = (
        excluded.period_end, excluded.partial, excluded.n1, excluded.n0, excluded.theta,
        excluded.low, excluded.high, excluded.log_likelihood, excluded.prevalence
    )
"""


def newest_periods(messages: list[Message]) -> list[Any]:
    """One for each key, since a statement may change a row only once."""
    values = {}
    for message in messages:
        if (error := message.error()) is None:
            values[message.key()] = message.value()
        elif error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(error)
    return [json.loads(value) for value in values.values() if value]


def copy(group: str, database: str, properties: dict[str, str]) -> None:
    consumer = Consumer(
        {"group.id": f"{group}.postgres", "auto.offset.reset": "earliest"}
        | properties
        | {"isolation.level": "read_committed", "enable.auto.commit": False}
    )
    with contextlib.closing(consumer), psycopg.connect(database, autocommit=True) as connection:
        connection.execute(Path(__file__).with_name("table.sql").read_bytes())
        consumer.subscribe([f"{group}.periods"])
        while True:
            if periods := newest_periods(consumer.consume(BATCH_RECORDS, timeout=1)):
                connection.execute(UPSERT, (group, json.dumps(periods)))
                consumer.commit(asynchronous=False)


def main() -> None:
    parser = argparse.ArgumentParser(description="Copy <group>.periods into PostgreSQL.")
    parser.add_argument("-b", "--bootstrap-servers", required=True)
    parser.add_argument("-g", "--group", required=True, help="Theta's group.")
    parser.add_argument("-d", "--database", default="", help="A URL. Default: the PG* variables.")
    parser.add_argument(
        "-X", dest="properties", action="append", default=[], metavar="KEY=VALUE",
        help="A librdkafka property. Repeatable.",
    )  # fmt: skip
    given = parser.parse_args()
    properties = dict(each.partition("=")[::2] for each in given.properties)
    properties["bootstrap.servers"] = given.bootstrap_servers
    with contextlib.suppress(KeyboardInterrupt):
        copy(given.group, given.database, properties)


if __name__ == "__main__":
    main()
