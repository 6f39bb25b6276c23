"""Faults in simulated payments: is there one incident for each, and does it name the fault?"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from bench.incidents import payments
from bench.incidents.driving import run
from bench.incidents.payments import EACH, Fault, Pace
from worker.engine.incidents.records import Incident, latest
from worker.kernels.arrays import Ints

Choose = Callable[[np.random.Generator], list[str]]


def one_value(rng: np.random.Generator) -> list[str]:
    return [str(rng.choice(payments.streams_of(EACH[rng.integers(4)])))]


def a_pair(rng: np.random.Generator) -> list[str]:
    return [str(rng.choice(payments.streams_of(EACH[4])))]


def two_values(rng: np.random.Generator) -> list[str]:
    """Neither lies within the other."""
    while True:
        streams = one_value(rng) + one_value(rng)
        one, other = map(payments.cells_of, streams)
        if (one & ~other).any() and (other & ~one).any():
            return streams


SCENARIOS: dict[str, Choose] = {
    "One value": one_value,
    "A kept pair": a_pair,
    "Two values at once": two_values,
    "Everything": lambda _: ["all"],
    "No fault": lambda _: [],
}


class Outcome(NamedTuple):
    faults: list[Fault]
    alerts: int
    records: list[Incident]
    # The streams with the largest excess, as many as there are faults.
    ranked: list[str]

    def names(self, causes: Iterable[str]) -> bool:
        return sorted(causes) == sorted(fault.stream for fault in self.faults)

    @property
    def is_right(self) -> bool:
        """The whole run has one incident for each fault, whose last record names it."""
        return self.names(each.cause.stream for each in latest(self.records))

    @property
    def is_right_at_once(self) -> bool:
        firsts = (each.cause.stream for each in self.records if each.revision == 1)
        return self.is_right and self.names(firsts)

    def resolves_after(self, pace: Pace) -> bool:
        end_ms = (
            payments.START_MS + max((f.end_step for f in self.faults), default=0) * pace.step_ms
        )
        ends = latest(self.records)
        return self.is_right and all(e.state == "resolved" and e.time_ms >= end_ms for e in ends)


def trial(
    seed: int, pace: Pace, choose: Choose, groupings: tuple[tuple[str, ...], ...] = EACH
) -> Outcome:
    rng = np.random.default_rng(seed)
    first = pace.fault_from + int(rng.integers(pace.fault_steps))
    end = first + pace.fault_steps
    faults = [Fault(stream, first, end, rng.uniform(0.2, 0.8)) for stream in choose(rng)]
    names, counts = payments.by_stream(payments.simulate(rng, pace, faults), groupings)
    alerts, records = run([payments.tallies_of(names, counts, pace.step_ms)])
    ranked = _by_largest_excess(counts, first, end)[: len(faults)]
    return Outcome(faults, len(alerts), records, [names[stream] for stream in ranked])


def _by_largest_excess(counts: Ints, first_step: int, end_step: int) -> list[int]:
    """The rival, which is told when the fault was and never names `all`."""
    before, during = counts[:first_step].sum(axis=0), counts[first_step:end_step].sum(axis=0)
    excess = during[:, 0] - during.sum(axis=1) * before[:, 0] / before.sum(axis=1).clip(1)
    return [1 + int(stream) for stream in np.argsort(-excess[1:])]
