"""Which of a workbook's sheets, or an archive's files, is meant where none is named."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from worker.config.input_settings import InputSettings
from worker.count.field_names import fields_of, folded, listed
from worker.errors import UsageError
from worker.files.read.batch import RowFile
from worker.files.read.columns import columns_of
from worker.files.read.source import EmptyFile
from worker.terminal import printable

Opener = Callable[[], AbstractContextManager[RowFile]]
_MOST_TRIED = 40


@contextmanager
def open_the_one_meant(
    name: str,
    noun: str,
    parts: Mapping[str, Opener],
    input_settings: InputSettings,
    option_for: Callable[[str], str],
) -> Iterator[RowFile]:
    """The only part that is not empty, or the only one with the fields that are asked for.

    Several are never added up unasked: they may hold the same observations, cut another way.
    """
    filled, fitting = list(parts), []
    for part, opener in parts.items() if 1 < len(parts) <= _MOST_TRIED else ():
        try:
            with opener() as file:
                fitting += [part] * _has_the_fields(file, input_settings)
        except EmptyFile:
            filled.remove(part)
        except UsageError:
            # Notes and pictures come along with data. If this part is named, the user is told.
            pass
    chosen = fitting or filled
    if not chosen:
        raise EmptyFile(name)
    if len(chosen) > 1:
        which = " with these fields" if fitting else ""
        choice = f"({listed(chosen)}): name one, as with {option_for(chosen[0])}"
        raise UsageError(f"{name} has several {noun}s{which} {printable(choice)}")
    with parts[chosen[0]]() as file:
        if others := [part for part in filled if part != chosen[0]]:
            file.notes.append(
                printable(f"only the {noun} {chosen[0]} is read, and not {listed(others)}")
            )
        yield file


def _has_the_fields(file: RowFile, input_settings: InputSettings) -> bool:
    if file.is_json:
        batch = next((each for each in file.preview([0]) if len(each.lines)), None)
        first = folded(batch.text_of(0)) if batch else ""
        names = (folded(field.rpartition(".")[2]) for field in fields_of(input_settings))
        return all(f'{name}"' in first for name in names)
    columns_of(file, input_settings)
    # Any page of notes could pass for a plain list.
    is_named = folded(file.fields[0]) in map(folded, fields_of(input_settings))
    return len(file.fields) > 1 or (is_named and file.header_line > 0)
