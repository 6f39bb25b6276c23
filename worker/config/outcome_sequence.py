"""A sequence of outcomes, as `theta infer --data` and the API take it."""

from worker.errors import UsageError


def parse_outcomes(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not set(words) <= {"0", "1"}:
        raise UsageError("write 0s and 1s with commas between them, such as 1,0,1")
    return [int(word) for word in words]
