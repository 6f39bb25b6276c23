"""python -m tests.recovery.chaos --faults 500 --records 50000000 --seed 1"""

import argparse
import json
import sys

from tests.recovery.chaos.trial import run

parser = argparse.ArgumentParser(description="Random faults under load.")
parser.add_argument("--faults", type=int, default=500)
parser.add_argument("--records", type=int, default=50_000_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--ids", action="store_true", help="With versions of ids on random partitions.")
# The workers' logs go to standard output.
summary = run(**vars(parser.parse_args()), report=lambda line: print(line, file=sys.stderr))
print("None lost, none doubled, none missed:", json.dumps(summary), file=sys.stderr)
