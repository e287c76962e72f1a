"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), $12, 12 kg."""

import math
import re
from collections import Counter
from itertools import islice

SAMPLE = 1000  # Cells that settle a column's style. A later cell in another style is an error.
MISSING = re.compile(r"[-–—?.*\s]*|NA|na|(?i:#?n[/.]a\.?|nan|-?inf|null|none|missing|#\S+[!?])")
_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        # Digits come in groups of three, or of two before the last as in India's 12,34,567.
        rf"[-+]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*"
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_PLAIN = str.maketrans("−–－．，’\u00a0\u2009\u202f", "---.,'   ")
# Before a number only a currency counts, since A1 and Q3 are labels; after it, 1st is one too.
_UNIT = re.compile(
    r"[-−(]?([A-Z]{0,2}[$€£¥￥₹₩₽]|(?:USD|EUR|GBP|CHF|CNY|JPY|INR)(?=\s)).*\d\)?"
    r"|[-−+(]?[\d.,'’\s]*\d\)?\s?(?!(?:st|nd|rd|th)$)((?:[^\W\d_]|[%‰°℃$€£¥₹₽])[^\d\s]{0,9})"
)


def parse(cell: str, decimal: str) -> float:
    """The number in a cell, given its decimal mark, or NaN."""
    other = _OTHER[decimal]
    if other not in cell and "_" not in cell:  # Python alone takes 2024_01 for a number.
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            pass
    text = (cell if cell.isascii() else cell.translate(_PLAIN)).strip()
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):  # As accountants do.
        text = "-" + text[:-1].removeprefix("(")
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    return float(text.replace(other, "").replace(" ", "").replace("'", "").replace(decimal, "."))


def marks(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number: none, one or both."""
    return [mark for mark in ".," if math.isfinite(parse(cell, mark))]


def unit(cell: str) -> str:
    """The currency or unit written beside a number, if any."""
    match = _UNIT.fullmatch(cell.strip())
    return match[1] or match[2] if match else ""


def is_number(cell: str) -> bool:
    """Whether a cell is a number in some style, with or without a unit."""
    return bool(marks(cell.replace(unit(cell), "")))


def strip_unit(cells: list[str]) -> tuple[list[str], str]:
    """A column without the unit that most of its cells carry, and that unit."""
    shared, count = Counter(map(unit, cells[:SAMPLE])).most_common(1)[0]
    if not shared or 2 * count <= min(len(cells), SAMPLE):
        return cells, ""
    # A cell that lacks the unit is blanked, and so refused: think of 900 among 1.2k and 1.5k.
    return [cell.replace(shared, "", 1) if shared in cell else "" for cell in cells], shared


def shown_decimal(cells: list[str], currency: str) -> str | None:
    """The decimal mark that a column gives away: 1,5 and $1,125 do, but 1,125 does not."""
    marked = islice((cell for cell in cells if "." in cell or "," in cell), SAMPLE)
    votes = Counter(found[0] for found in map(marks, marked) if len(found) == 1)
    if votes:
        return votes.most_common(1)[0][0]
    # Pesos are written $1.200, so the sign settles only what a comma means.
    return (
        "."
        if currency in ("$", "£", "¥", "￥") and not any("." in cell for cell in cells)
        else None
    )
