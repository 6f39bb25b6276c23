"""How well a set of causes accounts for the rises of all the streams that have alerted.

A cause fails a share of its observations that would have been good: its severity, which is found
from its own rise. A stream then loses that share of the part of it that lies in the cause. Labels
may say how large that part is. Otherwise the fields are taken to be independent or, at a price, to
overlap in any way that the streams' sizes allow.
"""

from collections.abc import Sequence

import numpy as np

from worker.engine.incidents.judging.cases import Member, Overlap, grouping_key
from worker.kernels.arrays import Floats

# A prediction is this far out even with endless data, since streams report at different times.
_MODEL_ERROR = 0.07
# In log-likelihood: for a grouping that must be nested with a cause, and for a stream that must
# overlap one in some other way.
_NESTING_COST, _OVERLAP_COST = 2.0, 3.0
# Misfits are weighed as by Student's t, so that a few wild ones decide nothing.
_FREEDOM = 4.0
# A stream of several fields mostly repeats what those of each field say, and may overlap anything.
_REPEAT_WEIGHT, _REPEAT_OVERLAP_COST = 0.5, 1.2
_SWEEPS = 3


class Fit:
    def __init__(self, members: Sequence[Member], overlaps: Sequence[Sequence[Overlap]]) -> None:
        """The first few `members` may be tried as causes, and have a row of `overlaps`."""
        good = np.array([1 - each.report.expected for each in members])
        self._losses = np.array([each.rise for each in members]) / good
        self._errors = self._losses * np.array([each.relative_error for each in members])
        are_repeats = np.array([len(each.labels) > 1 for each in members])
        self._weights = np.where(are_repeats, _REPEAT_WEIGHT, 1.0)
        self._overlap_costs = np.where(are_repeats, _REPEAT_OVERLAP_COST, _OVERLAP_COST)
        self._groupings = np.unique([grouping_key(e.labels) for e in members], return_inverse=True)[
            1
        ]
        # By cause and member: the least, the likely and the greatest part of it in the cause.
        shares = np.array([each.traffic_share for each in members])
        of_cause, relations = shares[: len(overlaps), None], np.array(overlaps, np.int64)
        most = np.minimum(of_cause / shares, 1.0)
        self._parts = np.stack(
            [
                np.choose(relations, [0.0, 1.0, most, unknown])
                for unknown in (0.0, np.minimum(of_cause, most), most)
            ],
            axis=-1,
        )

    def of(self, causes: list[int]) -> tuple[float, float]:
        """The cost, and the severity of the first."""
        parts, losses = self._parts[causes], self._losses
        severities = losses[causes].copy()
        among = parts[:, causes, 1] * (1 - np.eye(len(causes)))
        for _ in range(_SWEEPS):
            kept = np.prod(1 - severities[:, None] * among, axis=0)
            severities = (1 - (1 - losses[causes]) / kept.clip(1e-6)).clip(0, 1)
        kept = 1 - severities[:, None, None] * parts
        least, likely, most = 1 - np.prod(kept, axis=0).T
        # With each cause in turn wholly out of the stream, or as far in it as can be.
        nested = 1 - (1 - likely)[:, None] * kept[:, :, ::2] / kept[:, :, 1:2].clip(1e-6)
        nested = nested.transpose(0, 2, 1).reshape(-1, len(losses))
        overlapping = self._misfit(losses.clip(least, most)) + self._overlap_costs
        as_independent = np.minimum(self._misfit(likely), overlapping)
        as_nested = np.minimum(self._misfit(nested).min(axis=0), as_independent)
        independent, nesting = (
            np.bincount(self._groupings, costs * self._weights)
            for costs in (as_independent, as_nested)
        )
        return float(np.minimum(independent, nesting + _NESTING_COST).sum()), float(severities[0])

    def _misfit(self, predicted: Floats) -> Floats:
        model_errors = _MODEL_ERROR * np.maximum(self._losses, predicted)
        squares = (self._losses - predicted) ** 2 / (self._errors**2 + model_errors**2 + 1e-12)
        misfit: Floats = (_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM)
        return misfit
