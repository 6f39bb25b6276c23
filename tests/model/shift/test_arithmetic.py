import math

import numpy as np
from pytest import approx

from worker.model.shift.arithmetic import exp, log


def test_log_agrees_with_the_librarys():
    for x in [*np.geomspace(1e-30, 1e30, 999), 1 + 1e-9, 1.0]:
        assert log(x) == approx(math.log(x), rel=1e-12)


def test_exp_agrees_with_the_librarys():
    for x in np.linspace(-10, 10, 999):
        assert exp(x) == approx(math.exp(x), rel=1e-8)
