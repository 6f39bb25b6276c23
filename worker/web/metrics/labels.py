"""A stream's fields as Prometheus labels: valid, and never the same for two streams."""

import re
from collections.abc import Sequence, Set

from worker.engine.stream_names import labels_of

# Ours, and those that Prometheus and the shipped rules add or give a meaning.
RESERVED = frozenset(
    {"stream", "outcome", "window", "direction", "side"}
    | {"job", "instance", "le", "quantile", "alertname", "alertstate", "severity"}
)


def label_names(fields: Sequence[str], reserved: Set[str] = RESERVED) -> dict[str, str]:
    """Each field's label. A field that is a valid label as it stands keeps its name."""
    names = {field: _valid(field, reserved) for field in fields}
    taken = {field for field in fields if names[field] == field}
    for field in fields:
        if names[field] != field:
            while names[field] in taken:
                names[field] += "_"
            taken.add(names[field])
    return names


def _valid(field: str, reserved: Set[str]) -> str:
    name = re.sub("[^a-zA-Z0-9_]", "_", field)
    return name if re.match("_?[a-zA-Z]", name) and name not in reserved else f"by_{name}"


def family_prefix(each: str | None) -> str:
    """Every observation is in each grouping, so each has series of its own name, and no sum over
    one name counts an observation twice."""
    if each is None:
        return "theta_stream"
    return "theta_by_" + re.sub("[^a-z0-9]+", "_", each.lower().replace("+", "_and_")).strip("_")


class Labels:
    """Writes one monitor's label sets."""

    def __init__(self, monitor: str) -> None:
        self._monitor = [("monitor", monitor)] if monitor else []
        self._names: dict[tuple[str | None, ...], dict[str, str]] = {}
        self.of_monitor = _written(self._monitor)

    def of(self, stream: str, each: str | None) -> str:
        """`each` is the stream's grouping, if that is one of --each."""
        values = labels_of(stream)
        own = self._monitor if each is None else [*self._monitor, ("grouping", each)]
        if (key := (each, *values)) not in self._names:
            self._names[key] = label_names(list(values), RESERVED | {name for name, _ in own})
        pairs = [(self._names[key][field], _distinct(value)) for field, value in values.items()]
        return _written([*own, *pairs, ("stream", stream)])


def _written(pairs: Sequence[tuple[str, str]]) -> str:
    return ",".join(f'{name}="{escape(text)}"' for name, text in pairs)


def _distinct(value: str | None) -> str:
    if value is None:
        return "null"
    # To Prometheus an empty label is no label.
    return f'"{value}"' if value in ("", "null") or value.startswith('"') else value


def escape(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
