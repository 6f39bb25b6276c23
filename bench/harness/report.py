"""Markdown on standard output, a line at a time, and progress on standard error."""

import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil

from worker.local.broker.jars import KAFKA_VERSION, java


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    line(*columns)
    print("|---" * len(columns) + "|", flush=True)


def line(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figure(number: float) -> str:
    """Three significant digits."""
    rounded = float(f"{number:.3g}")
    for least, size, unit in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if rounded >= least:
            return f"{rounded / size:g} {unit}"
    return f"{rounded:,g}"


def spread(numbers: Sequence[float]) -> str:
    """The median, then the least and the greatest."""
    ends = f" ({figure(min(numbers))} to {figure(max(numbers))})" if len(numbers) > 1 else ""
    return figure(median(numbers)) + ends


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def hardware() -> None:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    processor = processor.partition(": ")[2] or platform.machine()
    jvm = subprocess.run([java(), "--version"], capture_output=True, text=True).stdout.split()[:2]
    libraries = ("theta-worker", "numba", "confluent-kafka", "quixstreams")
    print(
        f"{processor}, {len(os.sched_getaffinity(0))} cores "
        f"shared with the broker, {psutil.virtual_memory().total / 2**30:.0f} GiB. "
        f"Python {platform.python_version()}, {' '.join(jvm)}, Kafka {KAFKA_VERSION}, "
        + ", ".join(f"{name} {version(name)}" for name in libraries)
        + ".",
        flush=True,
    )
