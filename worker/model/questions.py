"""The questions that `theta infer` and the page put to a model, answered as strict JSON."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
    [result] = answers_of_each([theta], among, cases, data)
    return result


def answers_of_each(
    thetas: ArrayLike,
    among: int | None = None,
    cases: int | None = None,
    data: Sequence[int] | None = None,
) -> list[dict[str, Any]]:
    """`answers` for many models at once."""
    theta = as_theta(thetas)
    if np.isnan(theta).any():
        raise ValueError("theta is NaN: there is no model to ask")
    columns: dict[str, list[Any]] = {
        "p1": probability(1, theta).tolist(),
        "p0": probability(0, theta).tolist(),
        "most_likely": [np.flatnonzero(each).tolist() for each in decode(theta)],
    }
    if among is not None:
        columns["at_least_one"] = at_least_one(theta, among).tolist()
    if cases is not None:
        columns["expected_recruits"] = _whole(recruits(theta, cases))
        columns["recruits_95"] = _whole(recruits(theta, cases, SURE))
    if data is not None:
        n1, n0 = data.count(1), data.count(0)
        if n1 + n0 != len(data):
            raise ValueError("data must hold only 0s and 1s")
        logarithms = log_probability(n1, n0, theta).tolist()
        columns["log_probability"] = [each if isfinite(each) else None for each in logarithms]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _whole(numbers: Floats) -> list[int | None]:
    return [int(number) if isfinite(number) else None for number in numbers.tolist()]
