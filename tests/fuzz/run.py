"""`python -m tests.fuzz.run --seconds N [TARGET…]`: seeded fuzzing of the parsers.

Run so, every kernel is compiled afresh with bounds checks on each read and write. Under pytest the
kernels are the ones that ship, and each input ends at a page that cannot be read.
"""

import faulthandler
import importlib
import os
import random
import tempfile
import time
from collections import Counter

import click

# By the module that has their functions.
_TARGETS = {
    "targets": ("batches", "json", "avro", "times", "numbers"),
    "record_targets": ("json_shapes", "json_parts", "typed_json", "rows", "headers"),
    "file_targets": (
        "formats", "day_numbers", "shapes", "json_arrays", "spaces", "sending", "containers",
    ),
    "protobuf_targets": ("protobuf", "proto_text"),
}  # fmt: skip
NAMES = {name: module for module, names in _TARGETS.items() for name in names}
HANG_S = 60


def run_case(name, seed):
    """Raises if a parser is wrong. Gives a word for how each input ended."""
    targets = importlib.import_module(f"tests.fuzz.{NAMES[name]}")
    try:
        return getattr(targets, f"fuzz_{name}")(random.Random(seed))
    except Exception as error:
        error.add_note(f"again: python -m tests.fuzz.run {name} --seed {seed} --seconds 0")
        raise


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--seconds", default=10.0, help="For each target, once it is compiled.")
@click.option("--seed", default=0, help="The first case's.")
def main(names, seconds, seed):
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        for name in names or NAMES:
            endings, cases = Counter(run_case(name, seed)), 1
            deadline_s, start_cpu_s = time.monotonic() + seconds, time.process_time()
            while time.monotonic() < deadline_s:
                faulthandler.dump_traceback_later(HANG_S, exit=True)
                endings.update(run_case(name, seed + cases))
                cases += 1
            faulthandler.cancel_dump_traceback_later()
            cpu_s = time.process_time() - start_cpu_s
            print(f"{name}: no fault in {endings.total():,} inputs and {cpu_s:.0f} CPU-seconds")
            for ending, count in endings.most_common():
                print(f"{count:>12,}  {ending}", flush=True)


if __name__ == "__main__":
    main()
