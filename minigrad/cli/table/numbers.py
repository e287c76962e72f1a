"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), $12, 12 kg."""

import math
import re

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

MISSING = re.compile(r"[-–—?.:*\s]*|NA|na|(?i:#?n[/.]a\.?|nan|-?inf|null|none|missing|#\S+[!?])")
YEAR = re.compile(r"(19|20)\d\d")
_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        # Digits come in groups of three, or of two before the last as in India's 12,34,567.
        rf"[-+]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*"
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_ASCII = str.maketrans("−–－．，’\u00a0\u2009\u202f", "---.,'   ")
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
    text = cell.translate(_ASCII).strip()
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):  # As accountants do.
        text = "-" + text[:-1].removeprefix("(")
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    return float(text.replace(other, "").replace(" ", "").replace("'", "").replace(decimal, "."))


def readings(cell: str) -> dict[str, float]:
    """A cell's value under each decimal mark that makes it a number: none, one or both."""
    return {mark: value for mark in ".," if math.isfinite(value := parse(cell, mark))}


def unit(cell: str) -> str:
    """The currency or unit written beside a number, if any."""
    match = _UNIT.fullmatch(cell.strip())
    return match[1] or match[2] if match else ""


def is_number(cell: str) -> bool:
    """Whether a cell is a number in some style, with or without a unit."""
    return bool(readings(cell.replace(unit(cell), "")))
