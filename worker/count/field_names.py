"""The fields that options name, how a name matches, and what to say when none does.

A name matches whatever its letter case and padding, and an exact match wins.
"""

import difflib
import re
import shlex
import unicodedata
from collections.abc import Sequence

from worker.config.input_settings import KEY_FIELD, InputSettings

DEFAULT_OUTCOME = "outcome"
# In a change feed: the path to the envelope, and the row's own name for the field.
ROW_FIELD = re.compile(r"((?:.*\.)?)(?:after|before)\.(.+)", re.IGNORECASE)
KEY_PREFIX, HEADER_PREFIX = f"{KEY_FIELD}.", "@header."
_MOST_NAMES_SHOWN = 40
_MOST_NAMES_COMPARED = 1000
_MOST_CHARS_SHOWN = 60
_TYPO_LIKENESS = 0.65


def fields_of(input_settings: InputSettings) -> tuple[str, ...]:
    """The fields that are read, each once. The outcome, or a count, comes first."""
    return tuple(options_by_field(input_settings))


def options_by_field(input_settings: InputSettings) -> dict[str, str]:
    """The first option that names each field."""
    counts = input_settings.count_fields
    named = [(field, option) for option, fields in counts.items() for field in fields]
    named = named or [(input_settings.outcome or DEFAULT_OUTCOME, "--outcome")]
    named += [(field, "--time") for field in input_settings.time_fields]
    named += [(field, "--by") for field in input_settings.by]
    named += [(field, "--each") for field in input_settings.label_fields]
    named += [(condition.field, "--where") for condition in input_settings.conditions]
    named += [(field, "--id") for field in input_settings.id]
    named += [(input_settings.version_by, "--version-by")] if input_settings.version_by else []
    named += [(condition.field, "--withdrawn") for condition in input_settings.withdrawals]
    options: dict[str, str] = {}
    for field, option in named:
        options.setdefault(field, option)
    return options


def literal_fields(input_settings: InputSettings) -> list[str]:
    """Those that are also read, where records have them: see `Condition` and `time_fields`."""
    fields = fields_of(input_settings)
    literals = [condition.literal_field for condition in input_settings.conditions]
    literals.append(input_settings.time)
    if input_settings.id:
        # A change feed's delete has only the row as it was.
        literals += [operation_field(input_settings), *map(before_change, input_settings.id)]
    return [field for field in literals if field is not None and field not in fields]


def is_outside_value(field: str) -> bool:
    """Whether it is a Kafka record's key, a field of the key, or a header."""
    return field == KEY_FIELD or field.startswith((KEY_PREFIX, HEADER_PREFIX))


def operation_field(input_settings: InputSettings) -> str | None:
    """Debezium's `op`, where the outcome is in a changed row."""
    in_row = ROW_FIELD.fullmatch(fields_of(input_settings)[0])
    return None if in_row is None else f"{in_row[1]}op"


def before_change(field: str) -> str | None:
    """For a field of a changed row: the same field, before the change."""
    in_row = ROW_FIELD.fullmatch(field)
    return None if in_row is None else f"{in_row[1]}before.{in_row[2]}"


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def in_other_case(name: str) -> str:
    """For kernels, which compare bytes in place: a letter changes only if its length does not."""
    letters = []
    for letter in name:
        other = letter.swapcase()
        sizes = {len(each.encode(errors="surrogatepass")) for each in (letter, other)}
        is_pair = len(other) == len(sizes) == 1 and folded(other) == folded(letter)
        letters.append(other if is_pair else letter)
    return "".join(letters)


def find_field(wanted: str, names: Sequence[str]) -> list[int]:
    """The places of the names that match best."""
    exact = [at for at, name in enumerate(names) if name == wanted]
    return exact or [at for at, name in enumerate(names) if folded(name) == folded(wanted)]


def nearest_field(wanted: str, names: Sequence[str]) -> str | None:
    """What was probably meant: the same name further in, or a name that is spelled alike."""
    names = names[:_MOST_NAMES_COMPARED]
    if "before" not in wanted:
        # A change feed has each field before and after the change. Only the later one is news,
        # and a delete has only the earlier.
        is_change = any("after" in name.split(".") for name in names)
        names = [_after_change(name) if is_change else name for name in names]
    spellings = {folded(name): name for name in names if len(name) <= _MOST_CHARS_SHOWN}
    close = [each for each in spellings if each.endswith(f".{folded(wanted)}")]
    close = close or difflib.get_close_matches(folded(wanted), spellings, 1, _TYPO_LIKENESS)
    return spellings[close[0]] if close else None


def _after_change(name: str) -> str:
    return ".".join("after" if step == "before" else step for step in name.split("."))


def no_such_field(option: str, wanted: str, names: Sequence[str], ending: str = "") -> str:
    """`ending` follows the field in the option, as `=VALUE` does in --where."""
    if option == "--where" and wanted[-1] in "!<>~":
        # The nearest name, followed by `=`, would keep other records than were meant.
        return (
            f"--where cannot test {shortened(wanted + ending)!r}: it takes = and != with any "
            "value, and <, <=, > and >= with a plain number"
        )
    near = nearest_field(wanted, names)
    fix = f"try {option} {shlex.quote(near + ending)}" if near else f"give one of them to {option}"
    return f"there is no field {wanted!r}; the fields are {listed(names) or 'none'}: {fix}"


def listed(names: Sequence[str]) -> str:
    """A column with no name goes by its number."""
    shown = [shortened(name) or str(at) for at, name in enumerate(names[:_MOST_NAMES_SHOWN], 1)]
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARS_SHOWN else f"{text[: _MOST_CHARS_SHOWN - 1]}…"
