"""Gives the producer a compiled CRC: its own runs in pure Python, at a few MB a second."""

import google_crc32c
from kafka.record import default_records

from worker.kafka.patches.targets import Targets

TARGETS: Targets = {default_records: "calc_crc32c"}


def install() -> None:
    default_records.calc_crc32c = lambda data: google_crc32c.value(bytes(data))
