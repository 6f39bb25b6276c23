"""A stream's --by fields as Prometheus labels: valid, and never the same for two streams."""

import re
from collections.abc import Sequence

from worker.engine.stream_names import labels_of

# Ours, and those that Prometheus and the shipped rules add or give a meaning.
RESERVED = frozenset(
    {"stream", "outcome", "window", "direction", "side"}
    | {"job", "instance", "le", "quantile", "alertname", "alertstate", "severity"}
)


def label_names(fields: Sequence[str]) -> dict[str, str]:
    """Each field's label. A field that is a valid label as it stands keeps its name."""
    names = {field: _valid(field) for field in fields}
    taken = {field for field in fields if names[field] == field}
    for field in fields:
        if names[field] != field:
            while names[field] in taken:
                names[field] += "_"
            taken.add(names[field])
    return names


def _valid(field: str) -> str:
    name = re.sub("[^a-zA-Z0-9_]", "_", field)
    return name if re.match("_?[a-zA-Z]", name) and name not in RESERVED else f"by_{name}"


class Labels:
    """Writes label sets. Every stream of a group has the same fields, so they are named once."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def of(self, stream: str) -> str:
        values = labels_of(stream)
        if values and not self._names:
            self._names = label_names(list(values))
        pairs = [(self._names[field], _distinct(value)) for field, value in values.items()]
        return ",".join(f'{name}="{escape(text)}"' for name, text in [*pairs, ("stream", stream)])


def _distinct(value: str | None) -> str:
    if value is None:
        return "null"
    # To Prometheus an empty label is no label.
    return f'"{value}"' if value in ("", "null") or value.startswith('"') else value


def escape(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
