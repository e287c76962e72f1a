"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), $12, 12 kg."""

import math
import re

MISSING = re.compile(r"[-–—?.:*\s]*|NA|na|(?i:#?n[/.]a\.?|nan|-?inf|null|none|missing|#\S+[!?])")
# Every style is first rewritten as one: a point for decimals, and commas between groups of digits.
_SIGNS = "−–－ '’\u00a0\u2009\u202f.．,，"
_PLAIN = {".": str.maketrans(_SIGNS, "---,,,,,,..,,"), ",": str.maketrans(_SIGNS, "---,,,,,,,,..")}
# Digits come in groups of three, or of two before the last as in India's 12,34,567.
_WHOLE = r"\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3}"
_NUMBER = re.compile(rf"[-+]?(?=\.?\d)({_WHOLE})(\.\d*)?([eE][-+]?\d+)?")
CURRENCY = r"[A-Z]{0,2}[$€£¥￥₹₩₽]|USD|EUR|GBP|CHF|CNY|JPY|INR"
# Before a number only a currency counts, since A1 and Q3 are labels; after it, 1st is one too.
_UNIT = re.compile(
    rf"[-−(]?({CURRENCY})(?!(?<=[A-Z])\S).*\d\)?"
    r"|[-−+(]?[\d.,'’\s]*\d\)?\s?(?!(?:st|nd|rd|th)$)((?:[^\W\d_]|[%‰°℃$€£¥₹₽])[^\d\s]{0,9})"
)


def parse(cell: str, decimal: str) -> float:
    """The number in a cell, given its decimal mark, or NaN."""
    # Most cells need no rewriting. But Python alone would take 2024_01 for a number.
    if "_" not in cell and (decimal == "." or "." not in cell):
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            pass
    text = cell.strip().translate(_PLAIN[decimal]).replace(".-", ".")  # The price 12,- is 12,00.
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):  # As accountants do.
        text = "-" + text[:-1].removeprefix("(")
    return float(text.replace(",", "")) if _NUMBER.fullmatch(text) else math.nan


def readings(cell: str) -> dict[str, float]:
    """A cell's value under each decimal mark that makes it a number: none, one or both."""
    return {mark: number for mark in ".," if math.isfinite(number := parse(cell, mark))}


def unit(cell: str) -> str:
    """The currency or unit written beside a number, if any."""
    match = _UNIT.fullmatch(cell.strip())
    return match[1] or match[2] if match else ""


def is_number(cell: str) -> bool:
    """Whether a cell is a number, in any style and unit."""
    return math.isfinite(value(cell))


def value(cell: str) -> float:
    """The number in a cell of any style and unit, or NaN. In doubt, a point marks decimals."""
    return next(iter(readings(cell.replace(unit(cell), "")).values()), math.nan)
