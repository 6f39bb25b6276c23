"""Users' text on its way to a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out so that they stay text."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
