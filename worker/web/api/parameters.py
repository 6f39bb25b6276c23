"""The API's query parameters, each checked with a message that names it."""

from collections.abc import Collection, Mapping
from http import HTTPStatus

from worker.config.outcome_sequence import parse_outcomes
from worker.errors import UsageError
from worker.output.stream_details import Questions

MAX_LIMIT = 500
MAX_NUMBER = 10**9

Parameters = Mapping[str, str]


class Refusal(Exception):
    """Becomes the answer {"error": message}."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


def allow_only(given: Parameters, *names: str) -> None:
    if unknown := sorted(given.keys() - set(names)):
        raise Refusal(f"{unknown[0]!r} is not a parameter here; there are {', '.join(names)}")


def one_of(given: Parameters, name: str, choices: Collection[str]) -> str:
    """The first choice is the default."""
    choice = given.get(name) or next(iter(choices))
    if choice not in choices:
        raise Refusal(f"{name} must be one of {', '.join(choices)}")
    return choice


def one_or_none(given: Parameters, name: str, choices: Collection[str]) -> str | None:
    if given.get(name) and not choices:
        raise Refusal(f"there is no {name} to choose")
    return one_of(given, name, choices) if given.get(name) else None


def page_of(given: Parameters) -> slice:
    offset = _whole_number(given, "offset", default=0, least=0)
    limit = _whole_number(given, "limit", default=50, least=1, most=MAX_LIMIT)
    return slice(offset, offset + limit)


def questions_of(given: Parameters) -> Questions:
    default = Questions()
    try:
        data = tuple(parse_outcomes(given["data"])) if given.get("data") else default.data
    except UsageError:
        raise Refusal("data must be 0s and 1s with commas between them, such as 1,0,1") from None
    return Questions(
        _whole_number(given, "among", default.among, least=1),
        _whole_number(given, "cases", default.cases, least=1),
        data,
    )


def _whole_number(
    given: Parameters, name: str, default: int, least: int, most: int = MAX_NUMBER
) -> int:
    try:
        number = int(given.get(name) or default)
    except ValueError:
        number = None
    if number is None or not least <= number <= most:
        raise Refusal(f"{name} must be a whole number from {least} to {most}")
    return number
