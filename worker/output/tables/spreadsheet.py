"""Users' text on its way to a spreadsheet."""

import re

# A spreadsheet's cell holds 32,767.
MAX_CELL_CHARS = 32_000
# Spreadsheets run these as formulas. Where they split cells at ; or a tab, one may start there.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\n]))(?=[\s"]{0,64}[-=+@])""")


def inert(text: str) -> str:
    """With an apostrophe before anything that would be run as a formula."""
    marked = _FORMULA.sub("'", text[:MAX_CELL_CHARS])
    return marked if len(marked) < MAX_CELL_CHARS else marked[:MAX_CELL_CHARS] + " [cut short]"
