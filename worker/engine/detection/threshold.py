"""Threshold alerts, which move only on evidence.

The evidence that counts lie on one side of a threshold T is their log-likelihood ratio,
ln L(θ̂) − ln L(T), divided by the overdispersion. An alert fires when the window gives 1,000 to 1
for the wrong side, and resolves at 1,000 to 1 for the right side. In between nothing changes, so
it does not flap, and an empty window changes nothing.

A quiet stream's window may never hold that much. So the run of observations through which the
window has stood on that side may give the evidence too.
"""

import math

from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel

# A stream has this state for each of --above and --below.
FIRING, RUN_BAD, RUN_GOOD = range(3)
SIDE_SIZE = 3

_EVIDENCE = math.log(1000)
# However small T is, one or two bad observations page nobody.
_FEWEST_BAD = 3


@kernel()
def judge(
    side: Ints, limit: float, dispersion: float, bad: int, good: int, new_bad: int, new_good: int
) -> bool:
    """Take one step, and say whether `side[FIRING]` changed.

    `bad` and `good` are the window's counts with the step's, and `limit` the share of bad that is
    allowed: for --below T, the zeros are bad and the limit is 1 − T.
    """
    is_firing = side[FIRING] > 0
    if (bad >= limit * (bad + good)) != is_firing:
        side[RUN_BAD] += new_bad
        side[RUN_GOOD] += new_good
        needed = _EVIDENCE * dispersion
        if not (
            _evidence_to_change(is_firing, limit, bad, good) >= needed
            or _evidence_to_change(is_firing, limit, side[RUN_BAD], side[RUN_GOOD]) >= needed
        ):
            return False
        side[FIRING] = not is_firing
    side[RUN_BAD] = side[RUN_GOOD] = 0
    return bool(side[FIRING] != is_firing)


@kernel()
def _evidence_to_change(is_firing: bool, limit: float, bad: int, good: int) -> float:
    total, ratio = bad + good, 0.0
    if (bad >= limit * total) == is_firing or (bad < _FEWEST_BAD and not is_firing):
        return 0.0
    if bad:
        ratio += bad * math.log(bad / (total * limit))
    if good:
        ratio += good * math.log(good / (total * (1 - limit)))
    return ratio
