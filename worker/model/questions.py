"""The questions that `theta infer` and the page put to a model, answered as strict JSON."""

from collections.abc import Sequence
from math import isfinite, isnan
from typing import Any

import numpy as np

from worker.kernels.arrays import Floats
from worker.model.bernoulli import at_least_one, decode, log_probability, probability, recruits
from worker.model.checks import as_theta

SURE = 0.95


def answers(
    theta: float,
    among: int | None = None,
    cases: int | None = None,
    data: Sequence[int] | None = None,
) -> dict[str, Any]:
    """What a model with this θ says. `data` holds 0s and 1s. Bad arguments raise ValueError.

    None stands for the log-probability of impossible data, and for recruits that never suffice.

    >>> answers(0.12, cases=50)["expected_recruits"]
    417
    """
    if isnan(as_theta(theta)):
        raise ValueError("theta is NaN: there is no model to ask")
    p0, p1 = probability([0, 1], theta).tolist()
    result = {"p1": p1, "p0": p0, "most_likely": np.flatnonzero(decode(theta)).tolist()}
    if among is not None:
        result["at_least_one"] = float(at_least_one(theta, among))
    if cases is not None:
        result["expected_recruits"] = _whole(recruits(theta, cases))
        result["recruits_95"] = _whole(recruits(theta, cases, SURE))
    if data is not None:
        n1, n0 = data.count(1), data.count(0)
        if n1 + n0 != len(data):
            raise ValueError("data must hold only 0s and 1s")
        logarithm = float(log_probability(n1, n0, theta))
        result["log_probability"] = logarithm if isfinite(logarithm) else None
    return result


def _whole(number: Floats) -> int | None:
    return int(number) if isfinite(number) else None
